// The interpolator: resamples the signal on the recovered clock, to exactly 7 samples a bit with
// the first at the start of the bit. It is a cubic Lagrange interpolator, as in Erup, Gardner and
// Harris (1993), which is ample at 7 samples a bit.
//
// This is also where bits are counted. The timing offset is known only to within whole bits, so it
// is unwrapped from one estimate to the next. Each estimate then adds the bits sent during it,
//
//     pending bits += 16 + (this offset - the last offset)
//
// and each half segment that is cut takes 16 away. So every bit is cut once, with lock or without.
#pragma once

#include "dsp/pcmfm/timing_recovery_core.h"

// An envelope variance under this is a signal's. That of noise is 1, give or take 0.17.
#define MOST_VARIANCE_OF_A_SIGNAL 0.55f
// The first estimate that brings the pending bits to this lies nearest to the next half segment, so
// its timing is the one to cut by.
#define PENDING_BITS_TO_CUT (ESTIMATE_BITS / 2.0)

enum {
    // The rate adds up to half a bit to an estimate, and a change of fit as much again.
    MOST_ESTIMATE_BITS = ESTIMATE_BITS + 1,
    CUBIC_ROWS = SAMPLES_PER_BIT + CUBIC_POINTS - 1, // the inputs that one bit's outputs need
};

// Unwraps: the whole bits to add to an offset, to bring it nearest to what the one before predicts.
PORTABLE int interpolator_whole_bits(struct bit_timing before, struct bit_timing timing)
{
    return (int)rintf(before.offset_bits + timing.offset_per_estimate - timing.offset_bits);
}

// Where the next half segment begins, given the bits pending at the end of an estimate. The drift
// is counted from the estimate's middle, which is where its offset holds.
PORTABLE struct ring_position interpolator_position(int64_t estimate, struct bit_timing timing,
                                                    double pending_bits)
{
    const float middle_bits = (ESTIMATE_BITS - 1) / 2.0f;
    const float drift = -(float)SAMPLES_PER_BIT * timing.offset_per_estimate /
                        ((float)ESTIMATE_BITS + timing.offset_per_estimate);
    const float bits_from_start = (float)((double)ESTIMATE_BITS - pending_bits);
    return (struct ring_position){
        estimate * ESTIMATE_BITS * SAMPLES_PER_BIT,
        bits_from_start * (float)SAMPLES_PER_BIT + (bits_from_start - middle_bits) * drift, drift};
}

// A bit begins half a sample before its first sample.
PORTABLE double interpolator_first_sample(struct ring_position first_half)
{
    return (double)first_half.whole + (double)first_half.fraction - 0.5;
}

// Adds an estimate to the lock detector's evidence of a clock, in the segment that is being cut.
PORTABLE void interpolator_add_estimate(struct timed_segment *segment,
                                        const struct timing_estimate *estimate,
                                        struct bit_timing timing)
{
    if (estimate->weight == 0)
        return;
    segment->clock_sum += crealf(estimate->harmonic * phasor(-timing.offset_bits));
    segment->clock_variance += ESTIMATE_NOISE_VARIANCE * estimate->weight;
}

// The nominal segment in which a timed segment's middle lies.
PORTABLE int64_t interpolator_nominal_index(struct ring_position second_half)
{
    return (second_half.whole + (int64_t)second_half.fraction) / SEGMENT_SAMPLES;
}

// The nominal segment from which a timed one takes its carrier and index. At the edge of a burst
// that is the burst's, unless the segment is filled by a signal of its own.
PORTABLE const struct nominal_segment *interpolator_source(const struct nominal_segment *own,
                                                           const struct nominal_segment *dominant,
                                                           float envelope_variance)
{
    return envelope_variance < MOST_VARIANCE_OF_A_SIGNAL ? own : dominant;
}

// Passes on what the carrier search found, with the carrier now in cycles for each true bit.
PORTABLE void interpolator_describe(struct timed_segment *segment,
                                    const struct nominal_segment *source, struct bit_timing timing)
{
    segment->clock_error = timing.offset_per_estimate / (float)ESTIMATE_BITS;
    segment->activity = source->activity;
    segment->afc_offset_bit_rates = source->afc_offset_bit_rates;
    const struct signal_params signal = {source->signal.carrier_cycles_per_bit /
                                             (1 + segment->clock_error),
                                         source->signal.mod_index};
    segment->signal = segment->coarse_signal = signal;
}
