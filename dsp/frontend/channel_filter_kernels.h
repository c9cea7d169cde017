// The channel filter's kernel, with consecutive bits in the lanes. With one lane it is plain C.
#pragma once

#include "dsp/base/lanes.h"
#include "dsp/base/strip.h"
#include "dsp/frontend/channel_filter.h"

// The outputs of LANES bits; returns their energy. Each tap takes one more input from either side,
// and the rest are still in registers.
VECTOR_STEP lanes filter_step(const float *restrict in, const float *restrict taps,
                              float *restrict out)
{
    lanes sums[SAMPLES_PER_BIT];
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        sums[i] = lanes_load(in + strip_offset(i)) * taps[0];
    UNROLLED
    for (int away = 1; away <= FILTER_REACH_SAMPLES; away++) {
        UNROLLED
        for (int i = 0; i < SAMPLES_PER_BIT; i++)
            sums[i] += (lanes_load(in + strip_offset(i - away)) +
                        lanes_load(in + strip_offset(i + away))) *
                       taps[away];
    }
    lanes energy = lanes_of(0);
    UNROLLED
    for (ptrdiff_t i = 0; i < SAMPLES_PER_BIT; i++) {
        lanes_store(out + i * SAMPLE_RING_ROW, sums[i]);
        energy += sums[i] * sums[i];
    }
    return energy;
}

static float filter(struct sample_strip *restrict strip,
                    const struct segment_samples *restrict newest,
                    const struct filter_taps *restrict taps, struct sample_ring *restrict ring,
                    size_t column)
{
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        for (int bit = 0; bit < SEGMENT_BITS; bit += LANES) {
            lanes_store(&strip->re[i][STRIP_NEWEST + bit], lanes_load(&newest->re[i][bit]));
            lanes_store(&strip->im[i][STRIP_NEWEST + bit], lanes_load(&newest->im[i][bit]));
        }
    }
    float energies[SEGMENT_BITS];
    for (size_t bit = 0; bit < SEGMENT_BITS; bit += LANES)
        lanes_store(energies + bit,
                    filter_step((const float *)strip->re + bit, taps->from_middle,
                                (float *)ring->re + column + bit) +
                        filter_step((const float *)strip->im + bit, taps->from_middle,
                                    (float *)ring->im + column + bit));
    lanes energy = lanes_of(0);
    for (size_t bit = 0; bit < SEGMENT_BITS; bit += LANES)
        energy += lanes_load(energies + bit);
    return lanes_sum(energy) * (1.0f / SEGMENT_SAMPLES);
}
