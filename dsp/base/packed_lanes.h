// The layer over instruction sets for samples as they lie in a stream: LANES / 2 of them to a
// vector, each with its I and Q side by side. It is not for plain C.
#pragma once

#include <string.h>

#include "dsp/base/iq_format.h"
#include "dsp/base/lanes.h"
#include "dsp/base/numbers.h"

enum {
    PACKED_SAMPLES = LANES / 2
};

#if LANES == 16
// Samples `first`, `first` + 2 and so on of two vectors.
KERNEL_INLINE lanes packed_every_other(lanes early, lanes late, int first)
{
    const __m512i places = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14) + first;
    return (lanes)_mm512_permutex2var_pd((__m512d)early, places, (__m512d)late);
}

// The vector that begins `samples` before `late`: a constant from 1 to 3.
#define packed_delayed(early, late, samples)                                                       \
    ((lanes)_mm512_alignr_epi64((__m512i)(late), (__m512i)(early), PACKED_SAMPLES - (samples)))

KERNEL_INLINE lanes packed_within(lanes parts, float smallest, float largest)
{
    const lanes sizes = _mm512_abs_ps(parts);
    return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(sizes, lanes_of(smallest), _CMP_GE_OQ) &
                                   _mm512_cmp_ps_mask(sizes, lanes_of(largest), _CMP_LE_OQ),
                               parts);
}

#define packed_swapped(samples) _mm512_permute_ps(samples, _MM_SHUFFLE(2, 3, 0, 1))
#define packed_folded(samples)                                                                     \
    (_mm512_castps512_ps256(samples) + _mm512_extractf32x8_ps(samples, 1))
#define packed_of_int16(raw) _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256(raw)))
#define packed_of_int8(raw)  _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(raw)))
#define packed_of_uint8(raw) _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(raw)))
#define packed_of(re, im)    _mm512_setr4_ps(re, im, re, im)

#elif LANES == 8
KERNEL_INLINE lanes packed_every_other(lanes early, lanes late, int first)
{
    const __m256d mingled = first ? _mm256_unpackhi_pd((__m256d)early, (__m256d)late)
                                  : _mm256_unpacklo_pd((__m256d)early, (__m256d)late);
    return (lanes)_mm256_permute4x64_pd(mingled, _MM_SHUFFLE(3, 1, 2, 0));
}

KERNEL_INLINE lanes packed_delayed(lanes early, lanes late, int samples)
{
    const lanes between = _mm256_permute2f128_ps(early, late, 0x21);
    return samples == 2 ? between
                        : _mm256_shuffle_ps(samples == 1 ? between : early,
                                            samples == 1 ? late : between, _MM_SHUFFLE(1, 0, 3, 2));
}

KERNEL_INLINE lanes packed_within(lanes parts, float smallest, float largest)
{
    const lanes sizes = _mm256_andnot_ps(lanes_of(-0.0f), parts);
    return _mm256_and_ps(_mm256_and_ps(_mm256_cmp_ps(sizes, lanes_of(smallest), _CMP_GE_OQ),
                                       _mm256_cmp_ps(sizes, lanes_of(largest), _CMP_LE_OQ)),
                         parts);
}

#define packed_swapped(samples) _mm256_permute_ps(samples, _MM_SHUFFLE(2, 3, 0, 1))
#define packed_folded(samples)  (samples)
#define packed_of_int16(raw)    _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128(raw)))
#define packed_of_int8(raw)     _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(raw)))
#define packed_of_uint8(raw)    _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(raw)))
#define packed_of(re, im)       _mm256_setr_ps(re, im, re, im, re, im, re, im)

#else
KERNEL_INLINE lanes packed_every_other(lanes early, lanes late, int first)
{
    return (lanes)(first ? vzip2q_f64((float64x2_t)early, (float64x2_t)late)
                         : vzip1q_f64((float64x2_t)early, (float64x2_t)late));
}

// Here `samples` is 1 or 2.
KERNEL_INLINE lanes packed_delayed(lanes early, lanes late, int samples)
{
    return samples == 2 ? early : vextq_f32(early, late, 2);
}

KERNEL_INLINE lanes packed_within(lanes parts, float smallest, float largest)
{
    return (lanes)(vcageq_f32(parts, lanes_of(smallest)) & vcaleq_f32(parts, lanes_of(largest)) &
                   (uint32x4_t)parts);
}

// Four bytes, in the lower half.
KERNEL_INLINE uint8x8_t packed_bytes(const void *raw)
{
    uint32_t word;
    memcpy(&word, raw, sizeof word);
    return (uint8x8_t)vdup_n_u32(word);
}

#define packed_swapped(samples) vrev64q_f32(samples)
#define packed_of_int16(raw)    vcvtq_f32_s32(vmovl_s16((int16x4_t)vld1_u8(raw)))
#define packed_of_int8(raw)                                                                        \
    vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)packed_bytes(raw)))))
#define packed_of_uint8(raw) vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(packed_bytes(raw)))))
#define packed_of(re, im)    ((lanes){re, im, re, im})
#endif

KERNEL_INLINE lanes packed_load(const float complex *samples)
{
    return lanes_load((const float *)samples);
}

KERNEL_INLINE void packed_store(float complex *to, lanes samples)
{
    lanes_store((float *)to, samples);
}

KERNEL_INLINE float complex packed_sum(lanes samples)
{
#if LANES == 4
    const float32x2_t one = vget_low_f32(samples) + vget_high_f32(samples);
#else
    const __m256 four = packed_folded(samples);
    const __m128 two = _mm256_castps256_ps128(four) + _mm256_extractf128_ps(four, 1);
    const __m128 one = two + _mm_movehl_ps(two, two);
#endif
    return complex_of(one[0], one[1]);
}

// Multiplies by c + j s, given as (c, c) and (-s, s) for each sample.
KERNEL_INLINE lanes packed_rotate(lanes samples, lanes cosines, lanes signed_sines)
{
    return samples * cosines + packed_swapped(samples) * signed_sines;
}

KERNEL_INLINE lanes packed_times(lanes samples, float complex factor)
{
    return packed_rotate(samples, lanes_of(crealf(factor)),
                         packed_of(-cimagf(factor), cimagf(factor)));
}

// In the format's own units.
KERNEL_INLINE lanes packed_decode(enum iq_format format, const void *raw)
{
    switch (format) {
    case IQ_CI16:
        return packed_of_int16(raw);
    case IQ_CI8:
        return packed_of_int8(raw);
    case IQ_CU8:
        return packed_of_uint8(raw) - UINT8_ZERO;
    default:
        return packed_within(lanes_load(raw), SMALLEST_SAMPLE, LARGEST_SAMPLE);
    }
}
