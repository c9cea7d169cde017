#include "dsp/pcmfm/carrier_recovery.h"

#include "dsp/pcmfm/residual.h"
#include "dsp/pcmfm/subsampling.h"
#include "dsp/pcmfm/synchroniser_core.h"

// In carrier and index together. It moves the estimate of Eb/N0 by up to 0.05 dB.
#define NOTICEABLE_RETUNING 0.02f

// The first pass has only to bring the tuning near, and the last one's noise is what counts.
static const unsigned steady_measures_one_in[FINE_PASSES] = {8, 4};

enum {
    QUIET_MEASURES_ONE_IN = 4
};

_Static_assert(COUNT_OF((struct fine_pass){0}.is_measured) > LOOK_AHEAD_SEGMENTS,
               "the ring is lapped");

// A wandering signal needs every segment. So does a weak one, once its clock shows that it is
// there, and so does a drifting carrier under the trellis's long memory, which would lose 0.1 dB.
static bool needs_measuring(const struct refiner *refiner, int pass, int64_t index)
{
    const enum link_activity activity = RING_AT(refiner->segments.ring, index).activity;
    const bool wanders = refiner->choice.wanders || refiner->steadier.hold.is_holding;
    const bool drifts =
        refiner->choice.window_bits == WINDOW_OF_TRELLIS && refiner->passes[pass].drifts;
    unsigned one_in = 1;
    if (activity == LINK_STEADY && !wanders && !drifts)
        one_in = steady_measures_one_in[pass];
    else if (activity == LINK_QUIET && !refiner->lock.hears_clock)
        one_in = QUIET_MEASURES_ONE_IN;
    return thinning_picks(THINNED_FINE_PASSES + (unsigned)pass, index, one_in);
}

// The first pass's measurements serve the steadier as well, and the last's the verdict and plan.
// `residual` is NULL for a segment that was passed over.
static void add_evidence(struct refiner *refiner, int pass, int64_t index,
                         const struct residual *residual)
{
    static const struct sums passed_over;
    const struct timed_segments *segments = &refiner->segments;
    const struct sums fine = residual ? fine_sums_of(segments, index, residual) : passed_over;
    running_sums_add(&refiner->passes[pass].sums, index, &fine);
    RING_AT(refiner->passes[pass].is_measured, index) = residual != NULL;
    if (pass == 0) {
        RING_AT(refiner->steadier.is_measured, index) = residual != NULL;
        return;
    }
    const struct sums link = link_sums_of(segments, index, residual);
    running_sums_add(&refiner->link_sums, index, &link);
}

static void add_segment(struct refiner *refiner, struct signal_model *model, int pass)
{
    const int64_t index = refiner->passes[pass].added_segments++;
    if (!needs_measuring(refiner, pass, index)) {
        add_evidence(refiner, pass, index, NULL);
        return;
    }
    const struct residual residual =
        residual_measure(model, &refiner->segments, index,
                         pass == 0 ? &RING_AT(refiner->steadier.ring, index) : NULL);
    add_evidence(refiner, pass, index, &residual);
}

// Where segments are being passed over, a tuning stands until the segment before a measured one.
static bool is_like_the_last(const struct fine_pass *pass, const struct timed_segments *segments,
                             int64_t index)
{
    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    const struct timed_segment *last = &RING_AT(segments->ring, index - 1);
    return index > segment->stretch_start &&
           segment->afc_offset_bit_rates == last->afc_offset_bit_rates &&
           !RING_AT(pass->is_measured, index + 1);
}

// Adds a segment to a pass. Returns whether that let it retune the one LOOK_AHEAD_SEGMENTS before.
static bool advance_pass(struct refiner *refiner, struct signal_model *model, int pass_index)
{
    struct fine_pass *pass = &refiner->passes[pass_index];
    struct timed_segments *segments = &refiner->segments;
    add_segment(refiner, model, pass_index);
    if (pass->added_segments <= LOOK_AHEAD_SEGMENTS)
        return false;
    const int64_t index = pass->tuned_segments++;
    const struct fine_fit fit =
        is_like_the_last(pass, segments, index)
            ? (struct fine_fit){RING_AT(segments->ring, index - 1).signal, pass->drifts}
            : fine_fit_of(&pass->sums, segments, index);
    RING_AT(segments->ring, index).signal = fit.signal;
    pass->drifts = fit.drifts;
    return true;
}

static float noise_share(struct refiner *refiner, const struct sync_design *design,
                         struct signal_params signal)
{
    const struct signal_params last = refiner->tuning_of_noise_share;
    if (fabsf(signal.carrier_cycles_per_bit - last.carrier_cycles_per_bit) +
            fabsf(signal.mod_index - last.mod_index) >
        NOTICEABLE_RETUNING) {
        refiner->noise_share = lock_noise_share(&design->noise, signal);
        refiner->tuning_of_noise_share = signal;
    }
    return refiner->noise_share;
}

static void judge_and_plan(struct refiner *refiner, const struct sync_design *design, int64_t index)
{
    const struct timed_segments *segments = &refiner->segments;
    refiner->lock = lock_follow(refiner->lock, &refiner->link_sums, segments, index);
    refiner->choice = plan_choose(&refiner->link_sums, segments, index, design->detection,
                                  sync_design_noise_width(design));
    if (refiner->lock.locked)
        refiner->shares =
            lock_shares_of(refiner->lock, &refiner->link_sums, segments, index,
                           noise_share(refiner, design, RING_AT(segments->ring, index).signal));
}

static const struct timed_segment *finish_segment(struct refiner *refiner,
                                                  const struct sync_design *design, int64_t index,
                                                  struct segment_report *report)
{
    const struct timed_segment *segment = &RING_AT(refiner->segments.ring, index);
    // In lock, the verdict and the plan stand until there is new evidence.
    if (!refiner->lock.locked || index == segment->stretch_start ||
        RING_AT(refiner->passes[FINE_PASSES - 1].is_measured, index + LOOK_AHEAD_SEGMENTS))
        judge_and_plan(refiner, design, index);
    *report = segment_report_of(&refiner->link_sums, &refiner->segments, index, segment->signal,
                                refiner->choice, refiner->lock, refiner->shares);
    return segment;
}

const struct timed_segment *refiner_next(struct refiner *refiner, struct signal_model *model,
                                         const struct sync_design *design, int64_t segments_cut,
                                         struct segment_report *report)
{
    const struct fine_pass *passes = refiner->passes;
    while (passes[0].added_segments < segments_cut - LEVEL_LOOK_AHEAD_SEGMENTS) {
        if (!advance_pass(refiner, model, 0))
            continue;
        steadier_run(&refiner->steadier, model->kernels, &refiner->segments,
                     passes[0].tuned_segments - 1);
        if (advance_pass(refiner, model, 1))
            return finish_segment(refiner, design, passes[1].tuned_segments - 1, report);
    }
    return NULL;
}
