// Kernels on segments, with consecutive bits in the lanes.
#pragma once

#include "dsp/base/sample_kernels.h"
#include "dsp/kernels/kernels.h"
#include "dsp/pcmfm/measures_core.h"

// Where a sample lies in a strip's rows, counted from a bit's first.
KERNEL_INLINE int strip_offset(int sample)
{
    const int from_start = STRIP_MIDDLE * SAMPLES_PER_BIT + sample;
    return from_start % SAMPLES_PER_BIT * STRIP_BITS + from_start / SAMPLES_PER_BIT;
}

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

static float mean_power(const struct segment_samples *segment)
{
    return sum_of_squares((const float *)segment, sizeof *segment / sizeof(float)) /
           SEGMENT_SAMPLES;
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

static void tune(const struct waveform *waveform, struct signal_params signal,
                 struct references *references)
{
    for (int first = 0; first < USED_PHASORS; first += LANES)
        msd_tune(waveform, signal, first, references);
}

VECTOR_STEP void correlate_step(const struct segment_samples *restrict segment, int bit,
                                const struct references *restrict references,
                                float *restrict column)
{
    msd_correlate(segment, bit, references, column, STRIP_BITS);
}

static void correlate(const struct segment_samples *restrict segment,
                      const struct references *restrict references,
                      struct correlation_strip *restrict strip, enum strip_place place)
{
    for (int bit = 0; bit < SEGMENT_BITS; bit += LANES)
        correlate_step(segment, bit, references, (float *)strip + place + bit);
}

KERNEL_INLINE void detect_with_reach(const struct correlation_strip *restrict strip,
                                     const struct references *restrict references, int reach,
                                     float *restrict soft)
{
    const float *middle = (const float *)strip + STRIP_MIDDLE;
    for (int bit = 0; bit < SEGMENT_BITS; bit += LANES)
        lanes_store(soft + bit, msd_soft_bit(middle + bit, STRIP_BITS, reach, references));
}

static void detect(const struct correlation_strip *strip, const struct references *references,
                   int window_bits, float soft[SEGMENT_BITS])
{
    switch (window_bits) {
    case 1:
        detect_with_reach(strip, references, 0, soft);
        break;
    case 3:
        detect_with_reach(strip, references, 1, soft);
        break;
    case 5:
        detect_with_reach(strip, references, 2, soft);
        break;
    case 7:
        detect_with_reach(strip, references, 3, soft);
        break;
    case 9:
        detect_with_reach(strip, references, 4, soft);
        break;
    default:
        detect_with_reach(strip, references, MSD_MAX_REACH, soft);
    }
}

// With one bit either side there are too few pairs for msd_best_powers' factored join to pay.
VECTOR_STEP void best_of_three_step(const float *restrict middle,
                                    const struct references *restrict references,
                                    float *restrict best_powers)
{
    struct complex_lanes earlier[MSD_MAX_SIDE_SUMS];
    struct complex_lanes later[MSD_MAX_SIDE_SUMS];
    msd_sum_side(middle, STRIP_BITS, 1, MSD_EARLIER, references, earlier);
    msd_sum_side(middle, STRIP_BITS, 1, MSD_LATER, references, later);
    lanes powers[PATTERNS];
    UNROLLED
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        const int own = pattern >> 1 & 1;
        powers[pattern] = lanes_power(
            lanes_add(lanes_add(msd_load(middle, STRIP_BITS, pattern), earlier[pattern >> 1]),
                      later[(pattern & 1) << 1 | own]));
    }
    UNROLLED
    for (int left = PATTERNS / 2; left > 0; left /= 2) {
        UNROLLED
        for (int i = 0; i < left; i++)
            powers[i] = lanes_max(powers[i], powers[i + left]);
    }
    lanes_store(best_powers, powers[0]);
}

static void fit(const struct correlation_strip *strip, const struct references *references,
                float halves[2])
{
    float best_powers[SEGMENT_BITS];
    for (int bit = 0; bit < SEGMENT_BITS; bit += LANES)
        best_of_three_step((const float *)strip + STRIP_MIDDLE + bit, references,
                           best_powers + bit);

    for (int half = 0; half < 2; half++) {
        lanes sum = lanes_of(0);
        for (int bit = half * HALF_SEGMENT_BITS; bit < (half + 1) * HALF_SEGMENT_BITS; bit += LANES)
            sum += lanes_sqrt(lanes_load(best_powers + bit));
        halves[half] = lanes_sum(sum) * FIT_PER_MAGNITUDE;
    }
}
