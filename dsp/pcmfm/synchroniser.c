// Runs the synchroniser's stages on the CPU, a segment at a time. synchroniser.h lists them.
#include "dsp/pcmfm/synchroniser.h"

#include "dsp/pcmfm/carrier_search.h"
#include "dsp/pcmfm/demodulator.h"
#include "dsp/pcmfm/incidental_fm.h"
#include "dsp/pcmfm/interpolator.h"
#include "dsp/pcmfm/subsampling.h"
#include "dsp/pcmfm/synchroniser_core.h"

// A change in carrier and index, added together, that moves the estimate of Eb/N0 by up to 0.05 dB.
#define NOTICEABLE_CHANGE 0.02f

// The greatest index that an open eye may show: times the one given, or else with `auto`. An
// overshoot to twice the step that decays in two bits reads 1.3 times too high.
#define EYE_INDEX_PER_GIVEN 1.6f
#define EYE_INDEX_WITH_AUTO 1.2f

// Subsampling in carrier recovery. The first pass only has to come near, while the noise of the
// last one reaches the detector.
static const unsigned STEADY_MEASURES_ONE_IN[FINE_PASSES] = {8, 4};
static const unsigned QUIET_MEASURES_ONE_IN = 4;

struct lock_detector {
    struct running_sums sums;
    struct lock_state state;
    struct lock_shares shares; // while locked
    // lock_noise_share is slow, so its result is kept, with the signal that it is for.
    float noise_share;
    struct signal_params noise_share_signal;
};

// It has no pointers, so that it can be copied. All zeros is a cold start.
struct sync_state {
    struct history history;
    struct carrier_search search;
    struct timing_estimator estimator;
    struct timing_recovery timing;
    struct interpolator interpolator;
    struct timed_segments segments;
    struct carrier_pass passes[FINE_PASSES];
    struct fm_canceller canceller;
    struct lock_detector lock;
    struct detector_choice choice;
};

struct synchroniser {
    struct sync_state state, saved;
    struct correlator correlator;
    struct timing_fitter fitter;
    struct sync_design design;
};

// An open eye promises right bits only to the shortest windows, so it gives no lock where the user
// has fixed a longer one.
static float greatest_eye_index(const struct waveform_settings *settings)
{
    const struct detection detection = settings->detection;
    if (detection.window_bits != WINDOW_AUTO &&
        (detection.window_bits > 1 || detection.kind == DETECTOR_TRELLIS))
        return 0;
    return settings->mod_index_is_known ? EYE_INDEX_PER_GIVEN * (float)settings->mod_index
                                        : EYE_INDEX_WITH_AUTO;
}

bool sync_design_make(struct sync_design *design, const struct waveform_settings *settings,
                      enum simd_level simd, struct error *error)
{
    struct {
        struct correlator correlator;
        struct history history;
    } *scratch = allocate_aligned(sizeof *scratch, error);
    if (!scratch)
        return false;
    design->detection = settings->detection;
    design->greatest_eye_index = greatest_eye_index(settings);
    reference_phases_design(&design->reference_phases, settings->premod);
    channel_filter_design(&design->filter, pcmfm_bandwidth(settings).half_width_bit_rates);
    for (int lag = 0; lag < NOISE_LAGS; lag++)
        design->noise.correlations[lag] = channel_filter_noise_correlation(&design->filter, lag);
    scratch->correlator.kernels = pcmfm_kernels_for(simd);
    scratch->correlator.phases = design->reference_phases;
    search_grid_design(&design->grid, settings, &scratch->correlator, &design->filter,
                       &scratch->history);
    free(scratch);
    return true;
}

struct synchroniser *synchroniser_create(const struct waveform_settings *settings,
                                         enum simd_level simd, struct error *error)
{
    struct synchroniser *synchroniser = allocate_aligned(sizeof *synchroniser, error);
    if (!synchroniser || !sync_design_make(&synchroniser->design, settings, simd, error)) {
        free(synchroniser);
        return NULL;
    }
    synchroniser->correlator.kernels = pcmfm_kernels_for(simd);
    synchroniser->correlator.phases = synchroniser->design.reference_phases;
    timing_fitter_init(&synchroniser->fitter, base_kernels_for(simd));
    return synchroniser;
}

void synchroniser_destroy(struct synchroniser *synchroniser)
{
    free(synchroniser);
}

void synchroniser_reset(struct synchroniser *synchroniser)
{
    memset(&synchroniser->state, 0, sizeof synchroniser->state);
}

void synchroniser_save(struct synchroniser *synchroniser)
{
    synchroniser->saved = synchroniser->state;
}

void synchroniser_restore(struct synchroniser *synchroniser)
{
    synchroniser->state = synchroniser->saved;
}

void synchroniser_write(struct synchroniser *synchroniser, const struct segment_samples *segment,
                        float afc_offset_bit_rates)
{
    history_write(&synchroniser->state.history, synchroniser->correlator.kernels,
                  &synchroniser->design.filter, segment, afc_offset_bit_rates);
}

// ---- From the carrier search to the interpolator

// Moves the last stage that can move, so that none runs far enough ahead to overwrite a ring. The
// interpolator takes a whole batch of timings at once: the CPU then overlaps its waits, and the
// ring of timed segments is still little over half full.
static bool advance_timing(struct synchroniser *synchroniser)
{
    struct sync_state *state = &synchroniser->state;
    struct correlator *correlator = &synchroniser->correlator;
    if (timing_recovery_step(&state->timing, &synchroniser->fitter, &state->estimator)) {
        while (interpolator_step(&state->interpolator, correlator->kernels, &state->estimator,
                                 &state->timing, &state->history, &state->segments))
            continue;
        return true;
    }
    if (state->estimator.count / 2 < state->search.decided_groups * SEARCH_GROUP_SEGMENTS) {
        timing_estimator_step(&state->estimator, correlator, &state->history,
                              timing_recovery_expects(&state->timing, state->estimator.count));
        return true;
    }
    return carrier_search_step(&state->search, &synchroniser->design.grid, correlator,
                               &state->history);
}

// ---- From carrier recovery to the report

// Every segment is needed under phase noise or incidental FM, and on a weak signal once its clock
// shows. So it is when the carrier drifts under the trellis, which would otherwise lose 0.1 dB.
static bool needs_measuring(const struct sync_state *state, int pass, int64_t index)
{
    const enum link_activity activity = RING_AT(state->segments.ring, index).activity;
    const bool is_unsteady =
        state->choice.needs_every_segment || state->canceller.detector.is_active ||
        (state->choice.window_bits == WINDOW_OF_TRELLIS && state->passes[pass].drifts);
    unsigned one_in = 1;
    if (activity == LINK_STEADY && !is_unsteady)
        one_in = STEADY_MEASURES_ONE_IN[pass];
    else if (activity == LINK_QUIET && !state->lock.state.has_clock)
        one_in = QUIET_MEASURES_ONE_IN;
    return subsampling_picks(SUBSAMPLED_FINE_PASSES + (unsigned)pass, index, one_in);
}

// The decisions on this segment are next, and their longer averages begin at these sums.
KERNEL_INLINE void fetch_lock_evidence(const struct lock_detector *lock, int64_t index)
{
    running_sums_fetch(&lock->sums, index - CLOCK_SEGMENTS, SUM_COLUMNS);
    running_sums_fetch(&lock->sums, index - COHERENCE_SEGMENTS, SUM_COLUMNS);
}

// Takes a segment into a pass, and returns whether that refined an earlier one. The first pass's
// measurements also serve the FM canceller, and the last one's the lock detector.
static bool advance_pass(struct synchroniser *synchroniser, int pass)
{
    struct sync_state *state = &synchroniser->state;
    const int64_t index = state->passes[pass].added_segments;
    struct residual residual;
    const struct residual *measured = NULL;
    if (needs_measuring(state, pass, index)) {
        struct correlator *correlator = &synchroniser->correlator;
        if (pass == FINE_PASSES - 1)
            fetch_lock_evidence(&state->lock, index - LOOK_AHEAD_SEGMENTS);
        residual = pass == 0
                       ? carrier_measure_first(correlator, &state->segments, index,
                                               &RING_AT(state->canceller.steps, index))
                       : carrier_measure_last(correlator, &RING_AT(state->segments.ring, index),
                                              synchroniser->design.greatest_eye_index);
        measured = &residual;
    }
    if (pass == FINE_PASSES - 1) {
        const struct sums sums = link_sums_of(&state->segments, index, measured);
        running_sums_fetch(&state->lock.sums, index + LOOK_AHEAD_SEGMENTS, SUM_COLUMNS);
        running_sums_add(&state->lock.sums, index, &sums, SUM_COLUMNS);
    }
    return carrier_pass_add(&state->passes[pass], &state->segments, measured);
}

static void detect_lock(struct lock_detector *lock, const struct sync_design *design,
                        const struct timed_segments *segments, int64_t index)
{
    lock->state = lock_update(lock->state, &lock->sums, segments, index);
    if (!lock->state.locked)
        return;
    const struct signal_params signal = RING_AT(segments->ring, index).signal;
    const struct signal_params last = lock->noise_share_signal;
    if (fabsf(signal.carrier_cycles_per_bit - last.carrier_cycles_per_bit) +
            fabsf(signal.mod_index - last.mod_index) >
        NOTICEABLE_CHANGE) {
        lock->noise_share = lock_noise_share(&design->noise, signal);
        lock->noise_share_signal = signal;
    }
    lock->shares = lock_shares_of(lock->state, &lock->sums, segments, index, lock->noise_share,
                                  sync_design_noise_width(design));
}

// Reports on the segment that the last pass has just refined.
static const struct segment_samples *finish_segment(struct sync_state *state,
                                                    const struct sync_design *design,
                                                    struct segment_report *report)
{
    const struct carrier_pass *pass = &state->passes[FINE_PASSES - 1];
    const int64_t index = pass->refined_segments - 1;
    const struct timed_segment *segment = &RING_AT(state->segments.ring, index);
    struct lock_detector *lock = &state->lock;
    // In lock, both decisions stand until a segment has been measured or a new interval begins.
    if (!lock->state.locked || index == segment->interval_start ||
        RING_AT(pass->is_measured, index + LOOK_AHEAD_SEGMENTS)) {
        detect_lock(lock, design, &state->segments, index);
        state->choice = detector_choose(&lock->sums, &state->segments, index, design->detection,
                                        sync_design_noise_width(design));
    }
    *report = segment_report_of(&lock->sums, &state->segments, index, segment->signal,
                                state->choice, lock->state, lock->shares);
    return &segment->samples;
}

const struct segment_samples *synchroniser_next(struct synchroniser *synchroniser,
                                                struct segment_report *report)
{
    struct sync_state *state = &synchroniser->state;
    for (;;) {
        while (state->interpolator.segments_cut <=
               state->passes[0].added_segments + LEVEL_LOOK_AHEAD_SEGMENTS)
            if (!advance_timing(synchroniser))
                return NULL;
        if (!advance_pass(synchroniser, 0))
            continue;
        fm_canceller_run(&state->canceller, synchroniser->correlator.kernels->base,
                         &state->passes[0], &state->segments);
        if (advance_pass(synchroniser, 1))
            return finish_segment(state, &synchroniser->design, report);
    }
}
