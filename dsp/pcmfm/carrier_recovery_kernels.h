// Measures a segment's residual in SIMD, with a bit in each lane: strips the decided modulation,
// and takes the lag products that carrier_recovery_core.h defines.
#pragma once

#include "dsp/pcmfm/kernels.h"

enum {
    // Zeros lie ahead of each row, so that a lag that reaches beyond the segment adds nothing.
    ROW_START = WIDEST_LANES,
    PADDED_ROW = ROW_START + SEGMENT_BITS + WIDEST_LANES,
    SIGN_ROWS = 4,
    OWN_SIGN = 2, // the row of the bits themselves
};

struct stripped_segment {
    _Alignas(CACHE_LINE_BYTES) float re[PADDED_ROW];
    float im[PADDED_ROW];
    float signs[SIGN_ROWS]
               [SEGMENT_BITS]; // of each bit's neighbours, from two before it to one after
};

// `value` in the lanes whose number is from `first` up to, but not including, `end`; else 0.
KERNEL_INLINE lanes only_from(lanes value, lanes number, int first, int end)
{
    const lanes from_middle = number - (float)(first + end - 1) / 2;
    return lanes_if_negative(from_middle * from_middle - squared((float)(end - first) / 2), value,
                             lanes_of(0));
}

// Each bit's correlation with the pattern that it was decided to have. The previous bit, the bit
// itself and the next each halve the candidates.
KERNEL_INLINE struct complex_lanes
decided_correlation(const float *column, const struct stripped_segment *stripped, int bit)
{
    struct complex_lanes left[PATTERNS];
    UNROLLED
    for (int pattern = 0; pattern < PATTERNS; pattern++)
        left[pattern] = msd_load(column, STRIP_BITS, pattern);
    UNROLLED
    for (int count = PATTERNS / 2, away = -1; count > 0; count /= 2, away++) {
        const lanes sign = lanes_load(&stripped->signs[OWN_SIGN + away][bit]);
        UNROLLED
        for (int i = 0; i < count; i++)
            left[i] = complex_lanes_of(lanes_if_negative(sign, left[i].re, left[count + i].re),
                                       lanes_if_negative(sign, left[i].im, left[count + i].im));
    }
    return left[0];
}

// As count_ones, in arithmetic that can be vectorised.
KERNEL_INLINE int32_t ones_in(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F;
    bits += bits >> 8;
    return (int32_t)((bits + (bits >> 16)) & 0xFF);
}

// z[k] is that correlation, rotated back by the phase advance of all the bits before k.
KERNEL_INLINE void strip_modulation(const struct decided_segment *segment,
                                    struct stripped_segment *stripped)
{
    float ones_before[SEGMENT_BITS];
    const uint32_t bits = segment->bits;
    const uint32_t neighbours[SIGN_ROWS] = {bits << 2, bits << 1, bits, bits >> 1};
    for (int bit = 0; bit < SEGMENT_BITS; bit++)
        ones_before[bit] = (float)ones_in(bits & (BIT_MASKS[bit] - 1));
    for (int row = 0; row < SIGN_ROWS; row++)
        for (int bit = 0; bit < SEGMENT_BITS; bit++)
            stripped->signs[row][bit] = (float)(2 * ((neighbours[row] & BIT_MASKS[bit]) != 0) - 1);
    for (int at = 0; at < ROW_START; at++)
        stripped->re[at] = stripped->im[at] = 0;

    const float mod_index = segment->signal.mod_index;
    const float cycles_per_zero = segment->signal.carrier_cycles_per_bit - mod_index / 2;
    for (int bit = 0; bit < SEGMENT_BITS; bit += LANES) {
        const lanes number = lanes_counting_from(bit);
        const struct complex_lanes z = lanes_multiply(
            decided_correlation(&segment->correlations->re[0][STRIP_MIDDLE + bit], stripped, bit),
            lanes_phasor(number * -cycles_per_zero - lanes_load(ones_before + bit) * mod_index));
        const lanes gain =
            only_from(lanes_of(segment->gain), number, RESIDUAL_FIRST_BIT, RESIDUAL_END_BIT);
        lanes_store(&stripped->re[ROW_START + bit], z.re * gain);
        lanes_store(&stripped->im[ROW_START + bit], z.im * gain);
    }
}

KERNEL_INLINE struct complex_lanes stripped_at(const struct stripped_segment *stripped, int bit)
{
    return complex_lanes_of(lanes_load(&stripped->re[ROW_START + bit]),
                            lanes_load(&stripped->im[ROW_START + bit]));
}

// z[k] conj(z[k - lag])
KERNEL_INLINE struct complex_lanes lag_product(const struct stripped_segment *stripped, int bit,
                                               int lag)
{
    const struct complex_lanes earlier = stripped_at(stripped, bit - lag);
    return lanes_multiply(stripped_at(stripped, bit), complex_lanes_of(earlier.re, -earlier.im));
}

KERNEL_INLINE float complex mean_of(struct complex_lanes sum, int count)
{
    return complex_of(lanes_sum(sum.re), lanes_sum(sum.im)) * (1 / (float)count);
}

KERNEL_INLINE void sum_lag_2_by_class(const struct stripped_segment *stripped,
                                      struct residual *sums)
{
    struct complex_lanes by_class[STEP_CLASSES] = {0};
    for (int bit = 0; bit < SEGMENT_BITS; bit += LANES) {
        const float(*signs)[SEGMENT_BITS] = stripped->signs;
        const lanes class =
            (lanes_load(&signs[OWN_SIGN - 2][bit]) + lanes_load(&signs[OWN_SIGN][bit])) * 0.5f +
            lanes_load(&signs[OWN_SIGN - 1][bit]) + 2.0f;
        const struct complex_lanes step = lag_product(stripped, bit, 2);
        UNROLLED
        for (int i = 0; i < STEP_CLASSES; i++)
            by_class[i] =
                lanes_add(by_class[i], complex_lanes_of(only_from(step.re, class, i, i + 1),
                                                        only_from(step.im, class, i, i + 1)));
    }
    UNROLLED
    for (int i = 0; i < STEP_CLASSES; i++)
        sums->lag_2[i] = mean_of(by_class[i], RESIDUAL_STEPS);
}

static void residual(const struct decided_segment *segment, struct residual *sums,
                     struct bit_steps *steps)
{
    struct stripped_segment stripped;
    strip_modulation(segment, &stripped);
    sum_lag_2_by_class(&stripped, sums);

    struct complex_lanes lag_1 = {0};
    struct complex_lanes lag_4 = {0};
    lanes lag_12 = lanes_of(0);
    lanes power = lanes_of(0);
    for (int bit = 0; bit < SEGMENT_BITS; bit += LANES) {
        const struct complex_lanes step = lag_product(&stripped, bit, 1);
        lanes_store(&steps->re[bit], step.re);
        lanes_store(&steps->im[bit], step.im);
        const lanes counts = only_from(lanes_of(1), lanes_counting_from(bit),
                                       RESIDUAL_FIRST_BIT + MIDDLE_LAG_BITS, RESIDUAL_END_BIT);
        lag_1 = lanes_add(lag_1, complex_lanes_of(step.re * counts, step.im * counts));
        lag_4 = lanes_add(lag_4, lag_product(&stripped, bit, MIDDLE_LAG_BITS));
        lag_12 += lag_product(&stripped, bit, LONG_LAG_BITS).re;
        power += counts * (lanes_power(stripped_at(&stripped, bit)) +
                           lanes_power(stripped_at(&stripped, bit - 1)));
    }
    sums->lag_1 = mean_of(lag_1, RESIDUAL_BITS - MIDDLE_LAG_BITS);
    sums->lag_4 = mean_of(lag_4, RESIDUAL_BITS - MIDDLE_LAG_BITS);
    sums->lag_12 = lanes_sum(lag_12) * (1.0f / (RESIDUAL_BITS - LONG_LAG_BITS));
    sums->power = lanes_sum(power) * (0.5f / (RESIDUAL_BITS - MIDDLE_LAG_BITS));
}
