// The timing estimator's transition detector, in SIMD with a bit in each lane. Its other
// measurement, the MSD metric, is in msd_kernels.h.
#pragma once

#include "dsp/pcmfm/kernels.h"
#include "dsp/pcmfm/timing_estimator_core.h"

static float complex transitions(const float *re, const float *im, size_t row_length, float power)
{
    struct complex_lanes sum = {0};
    for (size_t bit = 0; bit < HALF_SEGMENT_BITS; bit += LANES) {
        struct complex_lanes samples[TRANSITION_SAMPLES];
        UNROLLED
        for (size_t i = 0; i < TRANSITION_SAMPLES; i++) {
            const size_t at = i % SAMPLES_PER_BIT * row_length + i / SAMPLES_PER_BIT + bit;
            samples[i] = complex_lanes_of(lanes_load(re + at), lanes_load(im + at));
        }
        sum = lanes_add(sum, transitions_of_bit(samples, 1 / power));
    }
    return complex_of(lanes_sum(sum.re), lanes_sum(sum.im)) * (2.0f / SEGMENT_SAMPLES);
}
