// Cubic interpolation in SIMD, with a bit in each lane.
#pragma once

#include "dsp/pcmfm/interpolator_core.h"
#include "dsp/pcmfm/kernels.h"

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
// So the outer bits may be extrapolated a little, which is safe behind the narrow channel filter.
static void interpolate(const struct sample_ring *ring, struct ring_position from,
                        struct segment_samples *segment, int first_bit)
{
    const uint64_t ring_samples = (uint64_t)SAMPLE_RING_BITS * SAMPLES_PER_BIT;
    const float shift = floorf(from.fraction + from.drift * (HALF_SEGMENT_BITS - 1) / 2);
    // Adding the ring's length keeps the few positions before the start from being negative.
    const unsigned first =
        (unsigned)(((uint64_t)(from.whole + (int64_t)shift - 1) + ring_samples) % ring_samples);
    const unsigned *row_starts = &sample_places[first % SAMPLES_PER_BIT];
    const unsigned column = first / SAMPLES_PER_BIT;

    // The ring is too long to stay in the cache, and has too many rows for the CPU's prefetcher.
    UNROLLED
    for (int row = 0; row < SAMPLES_PER_BIT; row++) {
        const unsigned soon = (column + 2 * SEGMENT_BITS) % SAMPLE_RING_BITS;
        __builtin_prefetch(&ring->re[row][soon]);
        __builtin_prefetch(&ring->im[row][soon]);
    }

    for (int bit = 0; bit < HALF_SEGMENT_BITS; bit += LANES) {
        lanes weights[CUBIC_POINTS];
        cubic_weights(lanes_counting_from(bit) * from.drift + (from.fraction - shift), weights);
        interpolate_column((const float *)ring->re + column + bit, row_starts, weights,
                           (float *)segment->re + first_bit + bit);
        interpolate_column((const float *)ring->im + column + bit, row_starts, weights,
                           (float *)segment->im + first_bit + bit);
    }
}
