// Two statistics of a segment's samples that need no references, in SIMD with a bit in each lane.
#pragma once

#include "dsp/pcmfm/kernels.h"

static float envelope_variance(const struct segment_samples *segment, float power)
{
    lanes sum = lanes_of(0);
    for (int bit = 0; bit < SEGMENT_BITS; bit += LANES)
        sum += envelope_variance_of_bit(segment, bit, 1 / power);
    return lanes_sum(sum) / SEGMENT_SAMPLES;
}

static float complex autocorrelate(const struct sample_ring *ring, size_t column)
{
    struct complex_lanes sum = {0};
    for (size_t bit = column; bit < column + SEGMENT_BITS; bit += LANES) {
        UNROLLED
        for (int i = 0; i < SAMPLES_PER_BIT; i++) {
            const float *re = &ring->re[i][bit];
            const float *im = &ring->im[i][bit];
            sum = lanes_add(sum,
                            lanes_multiply(complex_lanes_of(lanes_load(re + 1), lanes_load(im + 1)),
                                           complex_lanes_of(lanes_load(re), -lanes_load(im))));
        }
    }
    return complex_of(lanes_sum(sum.re), lanes_sum(sum.im)) * (1.0f / SEGMENT_SAMPLES);
}
