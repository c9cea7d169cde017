// The one thin layer over instruction sets. A kernel is written once, on the type `lanes`: 16
// floats for AVX-512, 8 for AVX2, 4 for Arm's NEON, and a single float for plain C and for a CUDA
// thread. The Makefile defines LANES for each build of a kernels.c.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifndef LANES
#define LANES 1
#endif

#ifdef __CUDACC__
#define KERNEL_INLINE static __device__ __forceinline__
#define UNROLLED      _Pragma("unroll")
#else
#define KERNEL_INLINE static inline __attribute__((always_inline))
#define UNROLLED      _Pragma("GCC unroll 128")
#define NOT_UNROLLED  _Pragma("GCC unroll 1")
#endif

// One vector's work within a short loop. Were it inlined, the compiler would broadcast all its
// constants ahead of the loop, and spill them. Plain C has to be inlined to be vectorised at all.
#if LANES > 1
#define VECTOR_STEP static __attribute__((noinline))
#else
#define VECTOR_STEP KERNEL_INLINE
#endif

#if LANES == 16
#include <immintrin.h>

typedef __m512 lanes;
#define lanes_of      _mm512_set1_ps
#define lanes_load    _mm512_loadu_ps
#define lanes_store   _mm512_storeu_ps
#define lanes_max     _mm512_max_ps
#define lanes_sqrt    _mm512_sqrt_ps
#define lanes_sum     _mm512_reduce_add_ps
#define lanes_largest _mm512_reduce_max_ps

KERNEL_INLINE lanes lanes_if_negative(lanes test, lanes then, lanes otherwise)
{
    return _mm512_mask_blend_ps(_mm512_movepi32_mask(_mm512_castps_si512(test)), otherwise, then);
}

// A bit for each lane in which a < b, the first lane's on top.
KERNEL_INLINE unsigned lanes_below(lanes a, lanes b)
{
    const __m512i reverse = _mm512_set_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return _mm512_cmplt_ps_mask(_mm512_permutexvar_ps(reverse, a),
                                _mm512_permutexvar_ps(reverse, b));
}

// The lanes of two vectors in turn, from their first half (0) or their second (1).
KERNEL_INLINE lanes lanes_zip(lanes a, lanes b, int half)
{
    const __m512i places =
        _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    return _mm512_permutex2var_ps(a, _mm512_add_epi32(places, _mm512_set1_epi32(8 * half)), b);
}

#elif LANES == 8
#include <immintrin.h>

typedef __m256 lanes;
#define lanes_of    _mm256_set1_ps
#define lanes_load  _mm256_loadu_ps
#define lanes_store _mm256_storeu_ps
#define lanes_max   _mm256_max_ps
#define lanes_sqrt  _mm256_sqrt_ps

KERNEL_INLINE float lanes_sum(lanes all)
{
    __m128 sums = _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1);
    sums += _mm_movehl_ps(sums, sums);
    return sums[0] + sums[1];
}

KERNEL_INLINE float lanes_largest(lanes all)
{
    __m128 most = _mm_max_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1));
    most = _mm_max_ps(most, _mm_movehl_ps(most, most));
    return most[0] > most[1] ? most[0] : most[1];
}

KERNEL_INLINE lanes lanes_if_negative(lanes test, lanes then, lanes otherwise)
{
    return _mm256_blendv_ps(otherwise, then, test);
}

KERNEL_INLINE unsigned lanes_below(lanes a, lanes b)
{
    const __m256i reverse = _mm256_set_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return (unsigned)_mm256_movemask_ps(
        _mm256_permutevar8x32_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ), reverse));
}

KERNEL_INLINE lanes lanes_zip(lanes a, lanes b, int half)
{
    const lanes low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);
    return half ? _mm256_permute2f128_ps(low, high, 0x31) : _mm256_permute2f128_ps(low, high, 0x20);
}

#elif LANES == 4
#include <arm_neon.h>

typedef float32x4_t lanes;
#define lanes_of              vdupq_n_f32
#define lanes_load            vld1q_f32
#define lanes_store           vst1q_f32
#define lanes_max             vmaxq_f32
#define lanes_sqrt            vsqrtq_f32
#define lanes_sum             vaddvq_f32
#define lanes_largest         vmaxvq_f32
#define lanes_zip(a, b, half) ((half) ? vzip2q_f32(a, b) : vzip1q_f32(a, b))

KERNEL_INLINE lanes lanes_if_negative(lanes test, lanes then, lanes otherwise)
{
    return vbslq_f32(vcltzq_s32(vreinterpretq_s32_f32(test)), then, otherwise);
}

KERNEL_INLINE unsigned lanes_below(lanes a, lanes b)
{
    return vaddvq_u32(vcltq_f32(a, b) & (uint32x4_t){8, 4, 2, 1});
}

#else
typedef float lanes;
#define lanes_of(value)        ((float)(value))
#define lanes_load(from)       (*(from))
#define lanes_store(to, value) (*(to) = (value))
#define lanes_sum(all)         (all)
#define lanes_largest(all)     (all)
#define lanes_zip(a, b, half)  ((half) ? (b) : (a))
#define lanes_below(a, b)      ((unsigned)((a) < (b)))

// A GPU's approximate root is one instruction and loses at most the last bit, where the IEEE root
// takes ten and a branch. It takes anything under 1.2e-38 for zero.
KERNEL_INLINE lanes lanes_sqrt(lanes square)
{
#ifdef __CUDA_ARCH__
    float root;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(square));
    return root;
#else
    return sqrtf(square);
#endif
}

KERNEL_INLINE lanes lanes_max(lanes a, lanes b)
{
#ifdef __CUDACC__
    return fmaxf(a, b); // one instruction there, but a library call on the host
#else
    return a > b ? a : b;
#endif
}

KERNEL_INLINE lanes lanes_if_negative(lanes test, lanes then, lanes otherwise)
{
    return test < 0 ? then : otherwise;
}
#endif

// ln x = e ln 2 + 2 artanh((m - 1) / (m + 1)), for x = m 2^e. Unlike logf, it vectorises.
KERNEL_INLINE float natural_log(float x)
{
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    const int32_t exponent = (bits >> 23) - 127;
    bits = (bits & 0x7FFFFF) | 127 << 23;
    float mantissa;
    memcpy(&mantissa, &bits, sizeof mantissa);
    const float y = (mantissa - 1) / (mantissa + 1);
    const float y2 = y * y;
    return (float)exponent * (float)M_LN2 +
           2 * y * (1 + y2 * (1.0f / 3 + y2 * (1.0f / 5 + y2 * (1.0f / 7 + y2 * (1.0f / 9)))));
}

// first, first + 1, first + 2 and so on.
KERNEL_INLINE lanes lanes_counting_from(int first)
{
    const float counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return lanes_load(counting) + (float)first;
}

enum {
    CUBIC_POINTS = 4
};

// The weights of cubic Lagrange interpolation at u, for the points at -1, 0, 1 and 2.
KERNEL_INLINE void cubic_weights(lanes u, lanes weights[CUBIC_POINTS])
{
    const lanes inner = u * (u - 1.0f) * (1.0f / 6);
    const lanes outer = (u + 1.0f) * (u - 2.0f) * 0.5f;
    weights[0] = inner * (2.0f - u);
    weights[1] = outer * (u - 1.0f);
    weights[2] = outer * -u;
    weights[3] = inner * (u + 1.0f);
}

struct complex_lanes {
    lanes re, im;
};

KERNEL_INLINE struct complex_lanes complex_lanes_of(lanes re, lanes im)
{
    const struct complex_lanes value = {re, im};
    return value;
}

KERNEL_INLINE struct complex_lanes lanes_add(struct complex_lanes a, struct complex_lanes b)
{
    return complex_lanes_of(a.re + b.re, a.im + b.im);
}

// Multiplies every lane by re + j im.
KERNEL_INLINE struct complex_lanes lanes_rotate(struct complex_lanes a, float re, float im)
{
    return complex_lanes_of(a.re * re - a.im * im, a.re * im + a.im * re);
}

KERNEL_INLINE struct complex_lanes lanes_multiply(struct complex_lanes a, struct complex_lanes b)
{
    return complex_lanes_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

KERNEL_INLINE lanes lanes_power(struct complex_lanes a)
{
    return a.re * a.re + a.im * a.im;
}

// exp(2 pi j cycles), to within 1e-6, for fewer than 2^22 cycles: Taylor series of half the angle,
// which is at most a quarter turn, then doubled.
KERNEL_INLINE struct complex_lanes lanes_phasor(lanes cycles)
{
    const float rounder = 0x1.8p23f; // a float this large has no bits left for a fraction
    const lanes half_angle = (cycles - ((cycles + rounder) - rounder)) * 3.14159265f;
    const lanes square = half_angle * half_angle;
    lanes sine = lanes_of(1);
    lanes cosine = lanes_of(1);
    UNROLLED
    for (int order = 10; order > 0; order -= 2) {
        sine = 1.0f - square * (1.0f / (float)(order * (order + 1))) * sine;
        cosine = 1.0f - square * (1.0f / (float)(order * (order - 1))) * cosine;
    }
    sine *= half_angle;
    return complex_lanes_of(1.0f - 2.0f * sine * sine, 2.0f * sine * cosine);
}
