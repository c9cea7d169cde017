// The arithmetic of the synchroniser's measurements on a bit, for the CPU kernels and CUDA alike.
#pragma once

#include "dsp/pcmfm/msd_core.h"

// Turns the sum of MSD-3's best magnitudes over half a segment into a mean for each sample. The
// window at the segment's end has only two bits.
#define FIT_PER_MAGNITUDE (1.0f / ((3 * HALF_SEGMENT_BITS - 1) * SAMPLES_PER_BIT))

enum {
    CUBIC_POINTS = 4,
    CUBIC_ROWS = SAMPLES_PER_BIT + CUBIC_POINTS - 1, // what a bit's outputs are made from
    BEND_LAG = 4, // samples; about half a bit shows the clock best
    BEND_SAMPLES = SAMPLES_PER_BIT + 2 * BEND_LAG,
};

// Lagrange's weights at u for the points at -1, 0, 1 and 2.
KERNEL_INLINE void cubic_weights(lanes u, lanes weights[CUBIC_POINTS])
{
    const lanes inner = u * (u - 1.0f) * (1.0f / 6);
    const lanes outer = (u + 1.0f) * (u - 2.0f) * 0.5f;
    weights[0] = inner * (2.0f - u);
    weights[1] = outer * (u - 1.0f);
    weights[2] = outer * -u;
    weights[3] = inner * (u + 1.0f);
}

// The sum of (|sample|^2 / power - 1)^2.
KERNEL_INLINE lanes ripple_of_bit(const struct segment_samples *segment, int bit, float per_power)
{
    lanes sum = lanes_of(0);
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        const lanes excess = lanes_power(msd_sample(segment, i, bit)) * per_power - 1.0f;
        sum += excess * excess;
    }
    return sum;
}

// With x from the bit's first sample on, g[n] = x[n + BEND_LAG] conj(x[n]) / power, and t as sample
// n's time in bits: the sum over one bit of |g[n] - g[n - BEND_LAG]|^2 exp(-2 pi j t).
KERNEL_INLINE struct complex_lanes bends_of_bit(const struct complex_lanes x[BEND_SAMPLES],
                                                float per_power)
{
    // Of 2 pi t, from n = BEND_LAG on.
    const float cosines[] = {-0.62349f, 0.22252f, 0.90097f, 0.90097f, 0.22252f, -0.62349f, -1};
    const float sines[] = {-0.78183f, -0.97493f, -0.43388f, 0.43388f, 0.97493f, 0.78183f, 0};
    struct complex_lanes steps[SAMPLES_PER_BIT + BEND_LAG];
    UNROLLED
    for (int n = 0; n < SAMPLES_PER_BIT + BEND_LAG; n++)
        steps[n] = lanes_multiply(x[n + BEND_LAG], complex_lanes_of(x[n].re, -x[n].im));

    struct complex_lanes sum = complex_lanes_of(lanes_of(0), lanes_of(0));
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        // Scaled early, or the fourth power could overflow.
        const lanes bend =
            lanes_power(complex_lanes_of((steps[i + BEND_LAG].re - steps[i].re) * per_power,
                                         (steps[i + BEND_LAG].im - steps[i].im) * per_power));
        sum = lanes_add(sum, complex_lanes_of(bend * cosines[i], bend * -sines[i]));
    }
    return sum;
}
