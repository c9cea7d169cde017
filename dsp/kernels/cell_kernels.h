// Kernels on cells, with consecutive bits in the lanes.
#pragma once

#include "dsp/kernels/kernels.h"
#include "dsp/kernels/msd.h"
#include "dsp/kernels/stream_kernels.h"

// A column of 7 inputs meets the 7 outputs through 13 taps, which lie either side of `tap`.
KERNEL_INLINE void filter_column(const float *restrict in, const float *restrict tap,
                                 float *restrict out)
{
    lanes inputs[SAMPLES_PER_BIT];
    UNROLLED
    for (ptrdiff_t i = 0; i < SAMPLES_PER_BIT; i++)
        inputs[i] = lanes_load(in + i * STRIP_BITS);
    UNROLLED
    for (ptrdiff_t i = 0; i < SAMPLES_PER_BIT; i++) {
        lanes sum = lanes_load(out + i * CELL_BITS);
        UNROLLED
        for (ptrdiff_t from = 0; from < SAMPLES_PER_BIT; from++)
            sum += inputs[from] * tap[from - i];
        lanes_store(out + i * CELL_BITS, sum);
    }
}

static void filter(const struct sample_strip *restrict strip,
                   const struct filter_taps *restrict taps, struct cell_samples *restrict cell)
{
    *cell = (struct cell_samples){0};
    const float *tap = &taps->padded[FILTER_PADDING];
    for (int away = -FILTER_REACH_BITS; away <= FILTER_REACH_BITS; away++, tap += SAMPLES_PER_BIT) {
        for (int bit = 0; bit < CELL_BITS; bit += LANES) {
            filter_column((const float *)strip->re + STRIP_MIDDLE + away + bit, tap,
                          (float *)cell->re + bit);
            filter_column((const float *)strip->im + STRIP_MIDDLE + away + bit, tap,
                          (float *)cell->im + bit);
        }
    }
}

// All lanes read the same four neighbours, chosen for the middle bit, and differ in their weights.
// The outer bits may so be extrapolated a little, which the channel filter's narrow band allows.
static void interpolate(const struct sample_ring *ring, struct ring_position from,
                        struct cell_samples *cell, int first_bit)
{
    enum {
        POINTS = 4,
        ROWS = SAMPLES_PER_BIT + POINTS - 1
    };
    const int64_t ring_samples = (int64_t)SAMPLE_RING_BITS * SAMPLES_PER_BIT;
    const float shift = floorf(from.fraction + from.drift * (HALF_CELL_BITS - 1) / 2);
    // Adding a lap keeps the few positions before the start from being negative.
    const unsigned first =
        (unsigned)((from.whole + (int64_t)shift - 1 + ring_samples) % ring_samples);

    for (int bit = 0; bit < HALF_CELL_BITS; bit += LANES) {
        // Lagrange's weights for the points at -1, 0, 1 and 2.
        const lanes u = lanes_counting_from(bit) * from.drift + (from.fraction - shift);
        const lanes inner = u * (u - 1.0f) * (1.0f / 6);
        const lanes outer = (u + 1.0f) * (u - 2.0f) * 0.5f;
        const lanes weights[POINTS] = {inner * (2.0f - u), outer * (u - 1.0f), outer * -u,
                                       inner * (u + 1.0f)};
        struct complex_lanes rows[ROWS];
        UNROLLED
        for (unsigned row = 0; row < ROWS; row++) {
            const unsigned sample = (first + row) % SAMPLES_PER_BIT;
            const unsigned column = (first + row) / SAMPLES_PER_BIT + (unsigned)bit;
            rows[row] = complex_lanes_of(lanes_load(&ring->re[sample][column]),
                                         lanes_load(&ring->im[sample][column]));
        }
        UNROLLED
        for (int i = 0; i < SAMPLES_PER_BIT; i++) {
            struct complex_lanes sum = {0};
            UNROLLED
            for (int point = 0; point < POINTS; point++) {
                sum.re += rows[i + point].re * weights[point];
                sum.im += rows[i + point].im * weights[point];
            }
            lanes_store(&cell->re[i][first_bit + bit], sum.re);
            lanes_store(&cell->im[i][first_bit + bit], sum.im);
        }
    }
}

static float mean_power(const struct cell_samples *cell)
{
    return sum_of_squares((const float *)cell, sizeof *cell / sizeof(float)) / CELL_SAMPLES;
}

static float ripple(const struct cell_samples *cell, float power)
{
    lanes sum = lanes_of(0);
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        for (int bit = 0; bit < CELL_BITS; bit += LANES) {
            const lanes excess = lanes_power(msd_sample(cell, i, bit)) * (1 / power) - 1.0f;
            sum += excess * excess;
        }
    }
    return lanes_sum(sum) / CELL_SAMPLES;
}

static void tune(const struct waveform *waveform, struct tuning tuning,
                 struct references *references)
{
    for (int first = 0; first < USED_PHASORS; first += LANES)
        msd_tune(waveform, tuning, first, references);
}

VECTOR_STEP void correlate_step(const struct cell_samples *restrict cell, int bit,
                                const struct references *restrict references,
                                float *restrict column)
{
    msd_correlate(cell, bit, references, column, STRIP_BITS);
}

static void correlate(const struct cell_samples *restrict cell,
                      const struct references *restrict references,
                      struct correlation_strip *restrict strip, enum strip_place place)
{
    for (int bit = 0; bit < CELL_BITS; bit += LANES)
        correlate_step(cell, bit, references, (float *)strip + place + bit);
}

KERNEL_INLINE void detect_with_reach(const struct correlation_strip *restrict strip,
                                     const struct references *restrict references, int reach,
                                     float *restrict margins)
{
    const float *middle = (const float *)strip + STRIP_MIDDLE;
    for (int bit = 0; bit < CELL_BITS; bit += LANES)
        lanes_store(margins + bit, msd_margin(middle + bit, STRIP_BITS, reach, references));
}

static void detect(const struct correlation_strip *strip, const struct references *references,
                   int window_bits, float margins[CELL_BITS])
{
    switch (window_bits) {
    case 3:
        detect_with_reach(strip, references, 1, margins);
        break;
    case 5:
        detect_with_reach(strip, references, 2, margins);
        break;
    case 7:
        detect_with_reach(strip, references, 3, margins);
        break;
    case 9:
        detect_with_reach(strip, references, 4, margins);
        break;
    default:
        detect_with_reach(strip, references, MSD_MAX_REACH, margins);
    }
}

static void fit(const struct cell_samples *cell, const struct references *references,
                struct correlation_strip *scratch, float halves[2])
{
    correlate(cell, references, scratch, STRIP_MIDDLE);
    const float *middle = (const float *)scratch + STRIP_MIDDLE;
    const int bits_summed = 3 * HALF_CELL_BITS - 1; // the window at the cell's end has only two
    for (int half = 0; half < 2; half++) {
        lanes sum = lanes_of(0);
        for (int bit = half * HALF_CELL_BITS; bit < (half + 1) * HALF_CELL_BITS; bit += LANES) {
            lanes best[2];
            msd_best_powers(middle + bit, STRIP_BITS, 1, references, best);
            sum += lanes_sqrt(lanes_max(best[0], best[1]));
        }
        halves[half] = lanes_sum(sum) * (1.0f / (float)(bits_summed * SAMPLES_PER_BIT));
    }
}
