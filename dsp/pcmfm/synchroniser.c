// The stages in order: channel filter, coarse search, clock ticks, clock fit, retiming and the
// refiner. Each works at fixed places in the stream and looks a fixed distance ahead, so the result
// is the same however the input arrives.
#include "dsp/pcmfm/synchroniser.h"

#include "dsp/pcmfm/carrier_recovery.h"
#include "dsp/pcmfm/carrier_search.h"
#include "dsp/pcmfm/interpolator.h"

// Free of pointers, so that it can be copied; all zeros is a cold start.
struct sync_state {
    struct history history;
    struct coarse_search search;
    struct clock_ticks ticks;
    struct retimer retimer;
    struct refiner refiner;
};

struct synchroniser {
    struct sync_state state, saved;
    struct signal_model model;
    struct sync_design design;
    struct clock_fitter *clock_fitter;
};

struct synchroniser *synchroniser_create(const struct waveform_settings *settings,
                                         enum simd_level simd, struct error *error)
{
    struct synchroniser *synchroniser = allocate_aligned(sizeof *synchroniser, error);
    if (!synchroniser)
        return NULL;
    struct signal_model *model = &synchroniser->model;
    model->kernels = pcmfm_kernels_for(simd);
    if (!(synchroniser->clock_fitter = clock_fitter_create(model->kernels, error)) ||
        !sync_design_make(&synchroniser->design, settings, simd, error)) {
        synchroniser_destroy(synchroniser);
        return NULL;
    }
    model->waveform = synchroniser->design.waveform;
    return synchroniser;
}

void synchroniser_destroy(struct synchroniser *synchroniser)
{
    if (synchroniser)
        clock_fitter_destroy(synchroniser->clock_fitter);
    free(synchroniser);
}

void synchroniser_reset(struct synchroniser *synchroniser)
{
    memset(&synchroniser->state, 0, sizeof synchroniser->state);
}

void synchroniser_write(struct synchroniser *synchroniser, const struct segment_samples *segment,
                        float afc_offset_bit_rates)
{
    history_write(&synchroniser->state.history, synchroniser->model.kernels,
                  &synchroniser->design.filter, segment, afc_offset_bit_rates);
}

// Moves the last stage that can move, so that no stage runs far enough ahead to lap a ring.
static bool advance(struct synchroniser *synchroniser)
{
    struct sync_state *state = &synchroniser->state;
    if (retimer_step(&state->retimer, synchroniser->model.kernels, synchroniser->clock_fitter,
                     &state->ticks, &state->history, &state->refiner.segments))
        return true;
    if (state->ticks.count < 2 * coarse_search_decided_segments(&state->search)) {
        clock_ticks_measure(&state->ticks, &synchroniser->model, &state->history,
                            retimer_expects(&state->retimer, state->ticks.count));
        return true;
    }
    return coarse_search_step(&state->search, &synchroniser->design.grid, &synchroniser->model,
                              &state->history);
}

const struct segment_samples *synchroniser_next(struct synchroniser *synchroniser,
                                                struct segment_report *report)
{
    struct sync_state *state = &synchroniser->state;
    const struct timed_segment *segment;
    while (!(segment = refiner_next(&state->refiner, &synchroniser->model, &synchroniser->design,
                                    state->retimer.segments_cut, report)))
        for (const int64_t cut = state->retimer.segments_cut; state->retimer.segments_cut == cut;)
            if (!advance(synchroniser))
                return NULL;
    return &segment->samples;
}

void synchroniser_save(struct synchroniser *synchroniser)
{
    synchroniser->saved = synchroniser->state;
}

void synchroniser_restore(struct synchroniser *synchroniser)
{
    synchroniser->state = synchroniser->saved;
}
