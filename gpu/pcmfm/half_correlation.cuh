// Step 1 of dsp/pcmfm/msd_core.h in half precision, for the carrier search: one thread correlates
// one bit with the 8 patterns. On the way in, a pair is a real and an imaginary part. On the way
// out, its low half belongs to a pattern of bits, and its high half to the complement of that
// pattern.
#pragma once

#include "gpu/pcmfm/half_pair.cuh"

#include "dsp/base/numbers.h"
#include "dsp/pcmfm/msd_core.h"

KERNEL_INLINE complex_pair complement_of(complex_pair a)
{
    return {__lowhigh2highlow(a.re), __lowhigh2highlow(a.im)};
}

// ---- The references

// The phasors of struct references, each as a pair. The carrier's are conjugated, to mix it out.
// They then come again, times j, so that no product needs its halves swapped.
enum {
    TURNED_CARRIER_PHASORS = CARRIER_PHASORS + SAMPLES_PER_BIT,
    HALF_PHASORS = TURNED_CARRIER_PHASORS + SAMPLES_PER_BIT,
};

// The phase advance across a bit, by the bit's value in the low half. Both are stored, because the
// compiler would swap the halves afresh at every use.
struct __align__(16) advance_pairs
{
    complex_pair across[2];
};

struct half_references {
    half_pair of[HALF_PHASORS];
    advance_pairs advance;
};

inline half_references half_references_of(const struct references &references)
{
    const float *re = references.re, *im = references.im;
    half_references halves;
    for (int at = 0; at < CARRIER_PHASORS; at++)
        halves.of[at] = pair_of(re[at], im[at]);
    for (int at = CARRIER_PHASORS; at < TURNED_CARRIER_PHASORS; at++) {
        halves.of[at] = pair_of(re[at], -im[at]);
        halves.of[at + SAMPLES_PER_BIT] = pair_of(im[at], re[at]);
    }
    for (int bit = 0; bit < 2; bit++) {
        const int own = ADVANCE_PHASORS + bit, other = ADVANCE_PHASORS + 1 - bit;
        halves.advance.across[bit] = {pair_of(re[own], re[other]), pair_of(im[own], im[other])};
    }
    return halves;
}

// ---- The correlations

// With the first four patterns, and so with their complements.
struct bit_correlations {
    complex_pair of[SHAPES];

    __device__ complex_pair with(int pattern) const
    {
        return pattern < SHAPES ? of[pattern] : complement_of(of[PATTERNS - 1 - pattern]);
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
        result.of[shape].re =
            __hfma2(__high2half2(with_sine), either_way, __low2half2(with_cosine));
        result.of[shape].im =
            __hfma2(__low2half2(with_sine), -either_way, __high2half2(with_cosine));
    }
    return result;
}
