// The stages in order: channel filter, coarse search, clock ticks, clock fit and retiming, two
// passes of fine tuning with the steadier between them, and the lock judge. Each works at fixed
// places in the stream and looks a fixed distance ahead, so the result is the same however the
// input arrives.
#include "dsp/sync/synchroniser.h"

#include "dsp/memory.h"
#include "dsp/sync/coarse_search.h"
#include "dsp/sync/fine_tuner.h"
#include "dsp/sync/planner.h"
#include "dsp/sync/retimer.h"
#include "dsp/sync/steadier.h"

enum {
    // The first pass decides bits with the coarse tuning, and its errors bias the fit.
    FINE_PASSES = 2,
    LEVEL_LOOK_AHEAD_CELLS = 2, // what the fine tuner and the stretches need to see beyond a cell
};

// Free of pointers, so that it can be copied; all zeros is a cold start.
struct sync_state {
    _Alignas(CACHE_LINE_BYTES) struct sample_strip unfiltered;
    struct history history;
    float unfiltered_steering; // of the newest cell
    bool filter_is_primed;
    struct coarse_search search;
    struct clock_ticks ticks;
    struct retimer retimer;
    struct timed_cells cells;
    struct fine_tuner tuners[FINE_PASSES];
    struct steadier steadier;
    struct lock_judge judge;
    struct planner planner;
};

struct synchroniser {
    struct sync_state state, saved;
    struct signal_model model;
    struct detection detection;
    struct filter_taps filter;
    float noise_width; // of the filter, in bit rates
    struct tuning_grid grid;
    struct clock_fitter *clock_fitter;
};

struct synchroniser *synchroniser_create(const struct sync_settings *settings,
                                         const struct kernels *kernels, struct error *error)
{
    struct synchroniser *synchroniser = allocate_aligned(sizeof *synchroniser, error);
    if (!synchroniser)
        return NULL;
    synchroniser->clock_fitter = clock_fitter_create(kernels, error);
    if (!synchroniser->clock_fitter) {
        synchroniser_destroy(synchroniser);
        return NULL;
    }
    synchroniser->model.kernels = kernels;
    synchroniser->detection = settings->detection;
    waveform_design(&synchroniser->model.waveform, settings->premod);
    channel_filter_design(&synchroniser->filter, settings);
    synchroniser->noise_width =
        (float)(SAMPLES_PER_BIT * channel_filter_noise_correlation(&synchroniser->filter, 0));
    tuning_grid_design(&synchroniser->grid, settings, &synchroniser->model, &synchroniser->filter,
                       &synchroniser->saved.history);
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

void synchroniser_write(struct synchroniser *synchroniser, const struct cell_samples *cell,
                        float steering_bit_rates)
{
    struct sync_state *state = &synchroniser->state;
    const struct kernels *kernels = synchroniser->model.kernels;
    _Alignas(CACHE_LINE_BYTES) struct cell_samples filtered;
    channel_filter_run(&synchroniser->filter, kernels, &state->unfiltered, cell, &filtered);
    if (state->filter_is_primed)
        history_append(&state->history, kernels, &filtered, state->unfiltered_steering);
    state->unfiltered_steering = steering_bit_rates;
    state->filter_is_primed = true;
}

// Measures the next cell for one pass of fine tuning. The last pass's measurements serve the lock
// judge as well.
static bool feed_tuner(struct synchroniser *synchroniser, int pass)
{
    struct sync_state *state = &synchroniser->state;
    struct fine_tuner *tuner = &state->tuners[pass];
    const int64_t index = tuner->sums.count;
    const int64_t ready = pass == 0 ? state->cells.count - LEVEL_LOOK_AHEAD_CELLS
                                    : state->tuners[pass - 1].tuned_cells;
    if (index >= ready)
        return false;

    const struct timed_cell *cell = &RING_AT(state->cells.ring, index);
    struct residual residual;
    const struct residual *measured = NULL;
    // A wandering signal needs every cell. So does a weak one, once its clock shows that it is
    // there.
    const int window_bits = planner_window_bits(&state->planner);
    const bool wanders = window_bits < USUAL_WINDOW_BITS || state->steadier.is_holding;
    const bool thins = (cell->activity == LINK_STEADY && !wanders) ||
                       (cell->activity == LINK_QUIET && !state->judge.hears_clock);
    if (is_worth_measuring(thins, index, 1 + (unsigned)pass)) {
        residual = residual_measure(&synchroniser->model, cell, window_bits);
        measured = &residual;
    }
    fine_tuner_add(tuner, &state->cells, measured);
    if (pass == 0) {
        steadier_add(&state->steadier, &state->cells, index, measured);
    } else {
        lock_judge_add(&state->judge, &state->cells, measured);
        planner_add(&state->planner, &state->cells, measured);
    }
    return true;
}

static bool tune_next(struct synchroniser *synchroniser, int pass)
{
    struct sync_state *state = &synchroniser->state;
    const int64_t index = state->tuners[pass].tuned_cells;
    if (!fine_tuner_step(&state->tuners[pass], &state->cells))
        return false;
    if (pass == 0)
        steadier_run(&state->steadier, synchroniser->model.kernels, &state->cells, index);
    return true;
}

// Moves the last stage that can move, so that no stage runs far enough ahead to lap a ring.
static bool advance(struct synchroniser *synchroniser)
{
    struct sync_state *state = &synchroniser->state;
    const struct kernels *kernels = synchroniser->model.kernels;
    for (int pass = FINE_PASSES - 1; pass >= 0; pass--)
        if (tune_next(synchroniser, pass) || feed_tuner(synchroniser, pass))
            return true;
    if (retimer_step(&state->retimer, kernels, synchroniser->clock_fitter, &state->ticks,
                     &state->history, &state->cells))
        return true;
    if (state->ticks.count < 2 * coarse_search_decided_cells(&state->search)) {
        clock_ticks_measure(&state->ticks, &synchroniser->model, &state->history,
                            state->retimer.line, state->retimer.ticks_taken - 1);
        return true;
    }
    return coarse_search_step(&state->search, &synchroniser->grid, &synchroniser->model,
                              &state->history);
}

bool synchroniser_next(struct synchroniser *synchroniser, struct finished_cell *cell)
{
    struct sync_state *state = &synchroniser->state;
    const int64_t index = state->judge.judged_cells;
    while (index == state->tuners[FINE_PASSES - 1].tuned_cells ||
           !lock_judge_step(&state->judge, &state->cells, &synchroniser->filter, &cell->verdict))
        if (!advance(synchroniser))
            return false;
    cell->timed = &RING_AT(state->cells.ring, index);
    cell->plan = planner_plan(&state->planner, &state->cells, index, synchroniser->detection,
                              synchroniser->noise_width);
    return true;
}

void synchroniser_save(struct synchroniser *synchroniser)
{
    synchroniser->saved = synchroniser->state;
}

void synchroniser_restore(struct synchroniser *synchroniser)
{
    synchroniser->state = synchroniser->saved;
}
