// The polyphase filter's kernel for the `fused` resampler: first in plain C, and then in SIMD.
#pragma once

#include "dsp/base/lanes.h"
#include "dsp/frontend/resampler.h"

static inline const float *polyphase_taps(const struct polyphase_bank *bank, uint64_t position)
{
    return bank->doubled_taps + 2 * bank->taps * polyphase_phase(bank, position);
}

#if LANES == 1
static void resample(const struct polyphase_bank *bank, const float complex *inputs,
                     uint64_t position, struct segment_samples *segment)
{
    for (int n = 0; n < SEGMENT_SAMPLES; n++, position += bank->step) {
        const float *parts = (const float *)(inputs + position_whole(position));
        const float *taps = polyphase_taps(bank, position);
        float sums[POLYPHASE_GROUP_PARTS] = {0};
        for (size_t first = 0; first < 2 * bank->taps; first += POLYPHASE_GROUP_PARTS)
            for (size_t i = 0; i < POLYPHASE_GROUP_PARTS; i++)
                sums[i] += parts[first + i] * taps[first + i];
        segment->re[n % SAMPLES_PER_BIT][n / SAMPLES_PER_BIT] =
            sums[0] + sums[4] + sums[2] + sums[6];
        segment->im[n % SAMPLES_PER_BIT][n / SAMPLES_PER_BIT] =
            (sums[1] + sums[5] + sums[3] + sums[7]) * bank->imaginary_sign;
    }
}

#else
#if LANES == 4
enum {
    RESAMPLED_BITS = 4 // at once
};

typedef lanes partial_sums; // two of an output

KERNEL_INLINE partial_sums dot_product(const float complex *inputs, const float *doubled_taps,
                                       size_t taps)
{
    const float *parts = (const float *)inputs;
    lanes sums = lanes_load(parts) * lanes_load(doubled_taps);
    for (size_t at = LANES; at < 2 * taps; at += LANES)
        sums += lanes_load(parts + at) * lanes_load(doubled_taps + at);
    return sums;
}

// Finishes four outputs together, so that they end up side by side, as a segment's row has them.
KERNEL_INLINE void sum_into_row(const partial_sums twos[RESAMPLED_BITS], float imaginary_sign,
                                float *re, float *im)
{
    lanes_store(re, vpaddq_f32(vuzp1q_f32(twos[0], twos[1]), vuzp1q_f32(twos[2], twos[3])));
    lanes_store(im, vpaddq_f32(vuzp2q_f32(twos[0], twos[1]), vuzp2q_f32(twos[2], twos[3])) *
                        imaginary_sign);
}

#else
// The dot products take 256 bits at a time with AVX-512 too. The filter is short, and wider vectors
// would be half padding, and straddle a cache line on every load.
enum {
    RESAMPLED_BITS = 8 // at once
};

typedef __m256 partial_sums; // four of an output

KERNEL_INLINE partial_sums dot_product(const float complex *inputs, const float *doubled_taps,
                                       size_t taps)
{
    const float *parts = (const float *)inputs;
    __m256 sums = _mm256_loadu_ps(parts) * _mm256_loadu_ps(doubled_taps);
    for (size_t at = POLYPHASE_GROUP_PARTS; at < 2 * taps; at += POLYPHASE_GROUP_PARTS)
        sums += _mm256_loadu_ps(parts + at) * _mm256_loadu_ps(doubled_taps + at);
    return sums;
}

// Finishes eight outputs together. Each step halves the partial sums and transposes, so that they
// end up side by side, as a segment's row has them.
KERNEL_INLINE void sum_into_row(const partial_sums fours[RESAMPLED_BITS], float imaginary_sign,
                                float *re, float *im)
{
    __m256 twos[4]; // of outputs i and i + 4
    UNROLLED
    for (int i = 0; i < 4; i++)
        twos[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x21) +
                  _mm256_blend_ps(fours[i], fours[i + 4], 0xF0);
    const __m256 early =
        _mm256_unpacklo_ps(twos[0], twos[1]) + _mm256_unpackhi_ps(twos[0], twos[1]);
    const __m256 late = _mm256_unpacklo_ps(twos[2], twos[3]) + _mm256_unpackhi_ps(twos[2], twos[3]);
    _mm256_storeu_ps(re, _mm256_shuffle_ps(early, late, _MM_SHUFFLE(1, 0, 1, 0)));
    _mm256_storeu_ps(im, _mm256_shuffle_ps(early, late, _MM_SHUFFLE(3, 2, 3, 2)) * imaginary_sign);
}
#endif

// Where a bit is a whole number of inputs, a row's outputs are `in_phase`: they share their taps,
// which halves the loads.
KERNEL_INLINE void resample_rows(const struct polyphase_bank bank, bool in_phase,
                                 const float complex *inputs, uint64_t position,
                                 struct segment_samples *restrict segment)
{
    const uint64_t bit_step = SAMPLES_PER_BIT * bank.step;
    const size_t whole_bit_step = position_whole(bit_step + UINT32_MAX / 2);
    for (int row = 0; row < SAMPLES_PER_BIT; row++, position += bank.step) {
        uint64_t at = position;
        const float complex *next = inputs + position_whole(position);
        const float *taps = polyphase_taps(&bank, position);
        for (int bit = 0; bit < SEGMENT_BITS; bit += RESAMPLED_BITS) {
            partial_sums sums[RESAMPLED_BITS];
            UNROLLED
            for (int i = 0; i < RESAMPLED_BITS; i++, at += bit_step, next += whole_bit_step)
                sums[i] = in_phase ? dot_product(next, taps, bank.taps)
                                   : dot_product(inputs + position_whole(at),
                                                 polyphase_taps(&bank, at), bank.taps);
            sum_into_row(sums, bank.imaginary_sign, &segment->re[row][bit], &segment->im[row][bit]);
        }
    }
}

KERNEL_INLINE void resample_with_taps(struct polyphase_bank bank, size_t taps,
                                      const float complex *inputs, uint64_t position,
                                      struct segment_samples *segment)
{
    bank.taps = taps;
    // The step was rounded, so seven of them may miss a whole number by this many units.
    const uint32_t slack = SAMPLES_PER_BIT / 2;
    if ((uint32_t)(SAMPLES_PER_BIT * bank.step + slack) <= 2 * slack)
        resample_rows(bank, true, inputs, position, segment);
    else
        resample_rows(bank, false, inputs, position, segment);
}

// The usual channel needs one of these three lengths at any rate, and their loops are unrolled.
static void resample(const struct polyphase_bank *bank, const float complex *inputs,
                     uint64_t position, struct segment_samples *segment)
{
    if (bank->taps == 8)
        resample_with_taps(*bank, 8, inputs, position, segment);
    else if (bank->taps == 12)
        resample_with_taps(*bank, 12, inputs, position, segment);
    else if (bank->taps == 16)
        resample_with_taps(*bank, 16, inputs, position, segment);
    else
        resample_with_taps(*bank, bank->taps, inputs, position, segment);
}
#endif
