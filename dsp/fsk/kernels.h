// The table of the FSK demodulator's SIMD kernels. dsp/base/simd.h says how a table is built and
// chosen.
#pragma once

#include <stddef.h>

#include "dsp/base/portable.h"
#include "dsp/base/simd.h"

// Complex samples, with the real and the imaginary parts apart.
struct split_samples {
    float *re, *im;
};

// Each `count` is a multiple of WIDEST_LANES.
struct fsk_kernels {
    // The sum of samples[i] * conj(reference[i]).
    float complex (*correlate)(struct split_samples samples, struct split_samples reference,
                               size_t count);
    // phasors[i] = gains[i] * exp(2 pi j cycles[i]). NULL stands for gains of 1.
    void (*make_phasors)(const float *cycles, const float *gains, size_t count,
                         struct split_samples phasors);
};

extern const struct fsk_kernels FOR_EACH_LEVEL(fsk_kernels);

static inline const struct fsk_kernels *fsk_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, fsk_kernels);
}

static inline size_t whole_vectors(size_t count)
{
    return (count + WIDEST_LANES - 1) / WIDEST_LANES * WIDEST_LANES;
}
