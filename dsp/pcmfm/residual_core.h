// What is left of a segment once its bits have been decided and their modulation stripped off. With
// the right tuning that is a constant phasor in noise.
#pragma once

#include "dsp/pcmfm/timed_segments.h"

// From about 8 dB.
#define RIPPLE_FOR_A_SHORT_WINDOW 0.45f

enum {
    // The segment's end bits serve only as neighbours.
    RESIDUAL_FIRST_BIT = 1,
    RESIDUAL_END_BIT = SEGMENT_BITS - 1,
    RESIDUAL_BITS = RESIDUAL_END_BIT - RESIDUAL_FIRST_BIT,
    RESIDUAL_STEPS = RESIDUAL_BITS - 2,
    RESIDUAL_LONGEST_WINDOW_BITS = 5, // bears the coarse search's error, which 7 would not
    RESIDUAL_SHORT_WINDOW_BITS = 3,
    STEP_CLASSES = 5,
    MIDDLE_LAG_BITS = 4,
    LONG_LAG_BITS = 12,
};

// As shares of the segment's power, and as means over its bits. z[k] is bit k's residual.
struct residual {
    // z[k] conj(z[k - 2]), split by how far the bits between should have turned the phase:
    // from -2 pi h in class 0 to +2 pi h in class 4.
    complex_float steps[STEP_CLASSES];
    complex_float after_one_bit;   // z[k] conj(z[k - 1]), over the same k as the next
    complex_float after_four_bits; // z[k] conj(z[k - 4])
    float after_twelve_bits;       // and so on, but only its real part
    float power;                   // |z[k]|^2, over the same pairs as after_one_bit
    float ripple;  // of the envelope, which owes nothing to the tuning or the decisions
    float bends;   // the changes of frequency at the bits' edges, less those in their middles
    uint32_t bits; // as they were decided, the earliest lowest
};

// Scales a segment's correlations so that a perfect match has a magnitude of 1.
PORTABLE float residual_gain(const struct timed_segment *segment)
{
    return 1 / ((float)SAMPLES_PER_BIT * sqrtf(segment->power));
}

// The short window bears a swinging carrier better. But it errs more, above all at a low index or
// behind a narrow filter, so it is tried only on a strong signal, and has to fit better.
PORTABLE bool residual_tries_short_window(float ripple)
{
    return ripple < RIPPLE_FOR_A_SHORT_WINDOW;
}

PORTABLE bool residual_fits_better(const struct residual *one, const struct residual *other)
{
    return power_of(one->after_one_bit) > power_of(other->after_one_bit);
}
