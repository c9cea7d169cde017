// The interpolator and the measurements on plain samples, with consecutive bits in the lanes.
#pragma once

#include "dsp/base/memory.h"
#include "dsp/pcmfm/kernels.h"
#include "dsp/pcmfm/measures_core.h"

// Where consecutive samples lie in the ring, from a bit's first. A table saves ten divisions.
#define PLACE(sample) ((sample) % SAMPLES_PER_BIT * SAMPLE_RING_ROW + (sample) / SAMPLES_PER_BIT)
static const unsigned sample_places[SAMPLES_PER_BIT - 1 + CUBIC_ROWS] = {
    PLACE(0), PLACE(1), PLACE(2),  PLACE(3),  PLACE(4),  PLACE(5),  PLACE(6),  PLACE(7),
    PLACE(8), PLACE(9), PLACE(10), PLACE(11), PLACE(12), PLACE(13), PLACE(14), PLACE(15)};

KERNEL_INLINE void interpolate_column(const float *restrict column, const unsigned *row_starts,
                                      const lanes weights[CUBIC_POINTS], float *restrict out)
{
    lanes rows[CUBIC_ROWS];
    UNROLLED
    for (int row = 0; row < CUBIC_ROWS; row++)
        rows[row] = lanes_load(column + row_starts[row]);
    UNROLLED
    for (ptrdiff_t i = 0; i < SAMPLES_PER_BIT; i++) {
        lanes sum = rows[i] * weights[0];
        UNROLLED
        for (int point = 1; point < CUBIC_POINTS; point++)
            sum += rows[i + point] * weights[point];
        lanes_store(out + i * SEGMENT_BITS, sum);
    }
}

// All lanes read the same four neighbours, chosen for the middle bit, and differ in their weights.
// The outer bits may so be extrapolated a little, which the channel filter's narrow band allows.
static void interpolate(const struct sample_ring *ring, struct ring_position from,
                        struct segment_samples *segment, int first_bit)
{
    const uint64_t ring_samples = (uint64_t)SAMPLE_RING_BITS * SAMPLES_PER_BIT;
    const float shift = floorf(from.fraction + from.drift * (HALF_SEGMENT_BITS - 1) / 2);
    // Adding a lap keeps the few positions before the start from being negative.
    const unsigned first =
        (unsigned)(((uint64_t)(from.whole + (int64_t)shift - 1) + ring_samples) % ring_samples);
    const unsigned *row_starts = &sample_places[first % SAMPLES_PER_BIT];
    const unsigned column = first / SAMPLES_PER_BIT;

    for (int bit = 0; bit < HALF_SEGMENT_BITS; bit += LANES) {
        lanes weights[CUBIC_POINTS];
        cubic_weights(lanes_counting_from(bit) * from.drift + (from.fraction - shift), weights);
        interpolate_column((const float *)ring->re + column + bit, row_starts, weights,
                           (float *)segment->re + first_bit + bit);
        interpolate_column((const float *)ring->im + column + bit, row_starts, weights,
                           (float *)segment->im + first_bit + bit);
    }
}

static float ripple(const struct segment_samples *segment, float power)
{
    lanes sum = lanes_of(0);
    for (int bit = 0; bit < SEGMENT_BITS; bit += LANES)
        sum += ripple_of_bit(segment, bit, 1 / power);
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

static float complex bends(const float *re, const float *im, size_t row_length, float power)
{
    struct complex_lanes sum = {0};
    for (size_t bit = 0; bit < HALF_SEGMENT_BITS; bit += LANES) {
        struct complex_lanes samples[BEND_SAMPLES];
        UNROLLED
        for (size_t i = 0; i < BEND_SAMPLES; i++) {
            const size_t at = i % SAMPLES_PER_BIT * row_length + i / SAMPLES_PER_BIT + bit;
            samples[i] = complex_lanes_of(lanes_load(re + at), lanes_load(im + at));
        }
        sum = lanes_add(sum, bends_of_bit(samples, 1 / power));
    }
    return complex_of(lanes_sum(sum.re), lanes_sum(sum.im)) * (2.0f / SEGMENT_SAMPLES);
}
