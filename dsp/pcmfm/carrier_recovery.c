// Measures each segment's residual with the CPU's kernels, and fits the carrier and index to them.
#include "dsp/pcmfm/carrier_recovery.h"

struct stripped {
    struct decided_segment decided;
    struct residual residual;
    struct bit_steps steps;
};

static void try_decisions(const struct correlator *correlator, uint32_t bits, struct stripped *best)
{
    if (bits == best->residual.bits)
        return;
    struct stripped challenger;
    challenger.decided = best->decided;
    challenger.residual = best->residual;
    challenger.decided.bits = challenger.residual.bits = bits;
    correlator->kernels->residual(&challenger.decided, &challenger.residual, &challenger.steps);
    if (residual_fits_better(&challenger.residual, &best->residual))
        *best = challenger;
}

// `best` has the longest window's decisions so far.
static void try_shorter_windows(const struct correlator *correlator,
                                const struct references *references,
                                const struct timed_segment *segment, struct stripped *best)
{
    struct residual *residual = &best->residual;
    float soft[SEGMENT_BITS];
    const uint32_t shorter =
        correlator_decide(correlator, references, RESIDUAL_SHORT_WINDOW_BITS, soft);
    const uint32_t tapered = correlator_decide(correlator, references, TAPERED_WINDOW_BITS, soft);
    if (tapered != residual->bits || tapered != shorter) {
        for (int bit = 0; bit < SEGMENT_BITS; bit++)
            soft[bit] = fabsf(soft[bit]);
        const uint32_t sure =
            bits_over(soft, residual_sure_soft_bit(segment, residual->envelope_variance));
        residual->errors = window_errors_of(sure, tapered, shorter, residual->bits);
    }
    try_decisions(correlator, shorter, best);
    if (residual_is_misfit(residual))
        try_decisions(correlator, tapered, best);
}

static void keep_steps(const struct timed_segments *segments, int64_t index,
                       const struct stripped *stripped, struct segment_steps *kept)
{
    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    const float weight = step_weight(segments, index, stripped->residual.envelope_variance);
    const uint32_t bits = stripped->decided.bits;
    kept->signal =
        (struct signal_params){timed_segment_carrier(segment), segment->signal.mod_index};
    for (int k = 0; k < SEGMENT_BITS; k++)
        kept->steps[k] = complex_of(weight * stripped->steps.re[k], weight * stripped->steps.im[k]);
    for (int k = 0; k < SEGMENT_BITS; k++)
        kept->modulation[k] =
            (int8_t)(((bits << 1 & BIT_MASKS[k]) != 0) + ((bits & BIT_MASKS[k]) != 0) - 1);
    kept->modulation[0] = 0;
}

static void strip(struct correlator *correlator, const struct timed_segment *segment,
                  struct signal_params signal, struct stripped *best)
{
    const struct pcmfm_kernels *kernels = correlator->kernels;
    struct references references;
    kernels->make_references(&correlator->phases, signal, &references);
    correlator_load(correlator, &segment->samples, &references);

    const float variance = kernels->envelope_variance(&segment->samples, segment->power);
    float soft[SEGMENT_BITS];
    const uint32_t bits =
        correlator_decide(correlator, &references, RESIDUAL_LONGEST_WINDOW_BITS, soft);
    best->decided =
        (struct decided_segment){bits, &correlator->strip, signal, residual_gain(segment)};
    best->residual = (struct residual){.envelope_variance = variance, .bits = bits};
    kernels->residual(&best->decided, &best->residual, &best->steps);
    if (residual_tries_short_window(&best->residual))
        try_shorter_windows(correlator, &references, segment, best);
}

struct residual carrier_measure_first(struct correlator *correlator,
                                      struct timed_segments *segments, int64_t index,
                                      struct segment_steps *kept)
{
    struct timed_segment *segment = &RING_AT(segments->ring, index);
    struct stripped best;
    strip(correlator, segment, segment->signal, &best);
    if (residual_is_misfit(&best.residual)) {
        float frequencies[SEGMENT_BITS];
        correlator->kernels->discriminate(&segment->samples, frequencies);
        const struct signal_params moved = residual_moved_signal(
            segment->signal, discriminator_signal(frequencies), best.residual.bits);
        struct stripped challenger;
        strip(correlator, segment, moved, &challenger);
        if (residual_fits_better(&challenger.residual, &best.residual)) {
            best = challenger;
            segment->signal = moved;
        }
    }
    keep_steps(segments, index, &best, kept);
    return best.residual;
}

struct residual carrier_measure_last(struct correlator *correlator,
                                     const struct timed_segment *segment, float greatest_index)
{
    const struct pcmfm_kernels *kernels = correlator->kernels;
    const struct segment_samples *samples = &segment->samples;
    struct stripped best;
    strip(correlator, segment, segment->signal, &best);
    best.residual.transitions = crealf(kernels->transitions(
        (const float *)samples->re, (const float *)samples->im, SEGMENT_BITS, segment->power));
    if (residual_needs_the_eye(&best.residual)) {
        float frequencies[SEGMENT_BITS];
        kernels->discriminate(samples, frequencies);
        best.residual.eye =
            eye_opening_of(frequencies, segment->signal.carrier_cycles_per_bit, greatest_index);
    }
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
    running_sums_fetch(&pass->sums, added + LOOK_AHEAD_SEGMENTS, FINE_COLUMNS);
    if (residual) {
        // The segment before this one will be fitted, from its longest window's start and middle.
        const int64_t first = added - 1 - LONGEST_FIT_SEGMENTS;
        running_sums_fetch(&pass->sums, first, FINE_COLUMNS);
        running_sums_fetch(&pass->sums, (first + added + LOOK_AHEAD_SEGMENTS) / 2, FINE_COLUMNS);
        const struct sums sums = fine_sums_of(segments, added, residual);
        running_sums_add(&pass->sums, added, &sums, FINE_COLUMNS);
    } else {
        static const struct sums nothing;
        running_sums_add(&pass->sums, added, &nothing, FINE_COLUMNS);
    }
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
