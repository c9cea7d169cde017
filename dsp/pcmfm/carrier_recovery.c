// Measures each segment's residual with the CPU's kernels, and fits the carrier and index to them.
#include "dsp/pcmfm/carrier_recovery.h"

struct stripped {
    struct decided_segment decided;
    struct residual residual;
    struct bit_steps steps;
};

static void try_short_window(const struct correlator *correlator,
                             const struct references *references, struct stripped *best)
{
    struct stripped challenger;
    challenger.decided = best->decided;
    challenger.residual = best->residual;
    challenger.residual.bits = correlator_decide(correlator, references, RESIDUAL_SHORT_WINDOW_BITS,
                                                 challenger.decided.soft);
    if (challenger.residual.bits == best->residual.bits)
        return;
    correlator->kernels->residual(&challenger.decided, &challenger.residual, &challenger.steps);
    if (residual_fits_better(&challenger.residual, &best->residual))
        *best = challenger;
}

static void keep_steps(const struct timed_segments *segments, int64_t index,
                       const struct stripped *stripped, struct segment_steps *kept)
{
    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    const float weight = timed_segments_weight(segments, index);
    const float *soft = stripped->decided.soft;
    kept->signal =
        (struct signal_params){timed_segment_carrier(segment), segment->signal.mod_index};
    for (int k = 0; k < SEGMENT_BITS; k++)
        kept->steps[k] = complex_of(weight * stripped->steps.re[k], weight * stripped->steps.im[k]);
    kept->modulation[0] = 0;
    for (int k = 1; k < SEGMENT_BITS; k++)
        kept->modulation[k] = (int8_t)((soft[k - 1] > 0) + (soft[k] > 0) - 1);
}

struct residual carrier_measure_residual(struct correlator *correlator,
                                         const struct timed_segments *segments, int64_t index,
                                         struct segment_steps *kept)
{
    const struct pcmfm_kernels *kernels = correlator->kernels;
    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    const struct segment_samples *samples = &segment->samples;
    struct references references;
    kernels->make_references(&correlator->phases, segment->signal, &references);
    correlator_load(correlator, samples, &references);

    struct stripped best;
    best.decided = (struct decided_segment){.correlations = &correlator->strip,
                                            .signal = segment->signal,
                                            .gain = residual_gain(segment)};
    best.residual = (struct residual){
        .envelope_variance = kernels->envelope_variance(samples, segment->power),
        .bits = correlator_decide(correlator, &references, RESIDUAL_LONGEST_WINDOW_BITS,
                                  best.decided.soft)};
    kernels->residual(&best.decided, &best.residual, &best.steps);
    if (residual_tries_short_window(best.residual.envelope_variance))
        try_short_window(correlator, &references, &best);

    if (kept)
        keep_steps(segments, index, &best, kept);
    else
        best.residual.transitions = crealf(kernels->transitions(
            (const float *)samples->re, (const float *)samples->im, SEGMENT_BITS, segment->power));
    return best.residual;
}

// While segments are being skipped, the fit is repeated only just before one that was measured.
static bool keeps_last_fit(const struct carrier_pass *pass, const struct timed_segments *segments,
                           int64_t index)
{
    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    const struct timed_segment *last = &RING_AT(segments->ring, index - 1);
    return index > segment->interval_start &&
           segment->afc_offset_bit_rates == last->afc_offset_bit_rates &&
           !RING_AT(pass->is_measured, index + 1);
}

bool carrier_pass_add(struct carrier_pass *pass, struct timed_segments *segments,
                      const struct residual *residual)
{
    const int64_t added = pass->added_segments++;
    const struct sums sums =
        residual ? fine_sums_of(segments, added, residual) : (struct sums){{0}};
    running_sums_add(&pass->sums, added, &sums);
    RING_AT(pass->is_measured, added) = residual != NULL;
    if (pass->added_segments <= LOOK_AHEAD_SEGMENTS)
        return false;

    const int64_t index = pass->refined_segments++;
    const struct fine_fit fit =
        keeps_last_fit(pass, segments, index)
            ? (struct fine_fit){RING_AT(segments->ring, index - 1).signal, pass->drifts}
            : fine_fit_of(&pass->sums, segments, index);
    RING_AT(segments->ring, index).signal = fit.signal;
    pass->drifts = fit.drifts;
    return true;
}
