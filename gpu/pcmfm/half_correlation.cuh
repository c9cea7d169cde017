// Step 1 of dsp/pcmfm/msd_core.h in half precision (FP16), for the detector and the carrier search:
// one thread correlates one bit with the 8 patterns. An instruction works on a pair of numbers. On
// the way in, a pair is a real and an imaginary part. On the way out, its low half belongs to a
// pattern of bits, and its high half to the complement of that pattern.
#pragma once

#include <cuda_fp16.h>

#include "gpu/base/portable.cuh"

#include "dsp/base/numbers.h"
#include "dsp/pcmfm/msd_core.h"

using half_pair = __half2;
#define pair_of __floats2half2_rn

KERNEL_INLINE half_pair pair_max(half_pair a, half_pair b)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
    const half_pair a_wins = __hgt2(a, b); // Turing has no maximum, but this is 1 or 0
    return __hfma2(a_wins, a, __hfma2(-a_wins, b, b));
#else
    return __hmax2(a, b);
#endif
}

// A complex number for a pattern, and one for its complement.
struct complex_pair {
    half_pair re, im;
};

KERNEL_INLINE complex_pair complement_of(complex_pair a)
{
    return {__lowhigh2highlow(a.re), __lowhigh2highlow(a.im)};
}

KERNEL_INLINE complex_pair operator+(complex_pair a, complex_pair b)
{
    return {a.re + b.re, a.im + b.im};
}

KERNEL_INLINE complex_pair operator*(complex_pair a, half_pair b)
{
    return {a.re * b, a.im * b};
}

KERNEL_INLINE complex_pair pair_multiply(complex_pair a, complex_pair b)
{
    return {__hfma2(a.re, b.re, -(a.im * b.im)), __hfma2(a.re, b.im, a.im * b.re)};
}

// a . b + c
KERNEL_INLINE half_pair pair_dot(complex_pair a, complex_pair b, half_pair c)
{
    return __hfma2(a.re, b.re, __hfma2(a.im, b.im, c));
}

KERNEL_INLINE half_pair pair_power(complex_pair a)
{
    return __hfma2(a.re, a.re, a.im * a.im);
}

// ---- The references

// The phasors of struct references, each as a pair. The carrier's are conjugated, to mix it out.
// They then come again, times j, so that no product needs its halves swapped.
enum {
    TURNED_CARRIER_PHASORS = CARRIER_PHASORS + SAMPLES_PER_BIT,
    HALF_ADVANCE_PHASORS = TURNED_CARRIER_PHASORS + SAMPLES_PER_BIT,
    HALF_PHASORS = HALF_ADVANCE_PHASORS + 2,
};

// The phase advance across a bit, by the bit's value in the low half. Both are stored, because the
// compiler would swap the halves afresh at every use.
struct __align__(16) advance_pairs
{
    complex_pair across[2];
};

__host__ __device__ inline advance_pairs advance_pairs_of(complex_float zero, complex_float one)
{
    return {{{pair_of(zero.re, one.re), pair_of(zero.im, one.im)},
             {pair_of(one.re, zero.re), pair_of(one.im, zero.im)}}};
}

struct half_references {
    half_pair of[HALF_PHASORS];
    advance_pairs advance;
};

// One of those has the angle of `phasor` in struct references, times `sign`, plus `cycles`.
struct half_phasor_source {
    int phasor;
    float sign, cycles;
};

__host__ __device__ inline half_phasor_source source_of_half_phasor(int at)
{
    const bool is_carrier = at >= CARRIER_PHASORS && at < HALF_ADVANCE_PHASORS;
    const bool is_later = at >= TURNED_CARRIER_PHASORS;
    return {is_later ? at - SAMPLES_PER_BIT : at, is_carrier ? -1.0f : 1.0f,
            is_carrier && is_later ? 0.25f : 0};
}

inline half_references half_references_of(const struct references &references)
{
    half_references halves;
    for (int at = 0; at < HALF_PHASORS; at++) {
        const auto [phasor, sign, cycles] = source_of_half_phasor(at);
        const float radians =
            sign * atan2f(references.im[phasor], references.re[phasor]) + 2 * PI_F * cycles;
        halves.of[at] = pair_of(cosf(radians), sinf(radians));
    }
    const float *re = &references.re[ADVANCE_PHASORS];
    const float *im = &references.im[ADVANCE_PHASORS];
    halves.advance = advance_pairs_of({re[0], im[0]}, {re[1], im[1]});
    return halves;
}

// ---- The correlations

// One part of a bit's correlations with the first four patterns, and so with their complements.
struct __align__(16) shape_pairs
{
    half_pair of[SHAPES];
};

struct bit_correlations {
    shape_pairs re, im;

    __device__ complex_pair with(int pattern) const
    {
        const int shape = pattern < SHAPES ? pattern : PATTERNS - 1 - pattern;
        const complex_pair stored = {re.of[shape], im.of[shape]};
        return pattern < SHAPES ? stored : complement_of(stored);
    }
};

// FP16 has little range, so the caller scales the samples to about 1.
KERNEL_INLINE bit_correlations correlate_in_half(const half_pair samples[SAMPLES_PER_BIT],
                                                 const half_references &references)
{
    half_pair mixed[SAMPLES_PER_BIT];
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        mixed[i] = __hfma2(__low2half2(samples[i]), references.of[CARRIER_PHASORS + i],
                           __high2half2(samples[i]) * references.of[TURNED_CARRIER_PHASORS + i]);

    bit_correlations result;
    const half_pair either_way = pair_of(1, -1);
    UNROLLED
    for (int shape = 0; shape < SHAPES; shape++) {
        const half_pair *phasors = &references.of[SHAPE_PHASORS + shape * SAMPLES_PER_BIT];
        half_pair with_cosine = mixed[0] * __low2half2(phasors[0]);
        half_pair with_sine = mixed[0] * __high2half2(phasors[0]);
        UNROLLED
        for (int i = 1; i < SAMPLES_PER_BIT; i++) {
            with_cosine = __hfma2(mixed[i], __low2half2(phasors[i]), with_cosine);
            with_sine = __hfma2(mixed[i], __high2half2(phasors[i]), with_sine);
        }
        result.re.of[shape] =
            __hfma2(__high2half2(with_sine), either_way, __low2half2(with_cosine));
        result.im.of[shape] =
            __hfma2(__low2half2(with_sine), -either_way, __high2half2(with_cosine));
    }
    return result;
}
