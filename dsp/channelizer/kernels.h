// The table of the channelizer's SIMD kernels. dsp/base/simd.h says how a table is built and
// chosen.
#pragma once

#include <complex.h>

#include "dsp/base/simd.h"
#include "dsp/channelizer/design.h"

struct channelizer_kernels {
    // Weights a sub-band's bins and aliases them, which gives Y of design.h. `bins` and `weights`
    // point at k = 0. Each weight stands twice, for I and for Q.
    void (*gather)(const struct subband *subband, const float complex *bins, const float *weights,
                   float complex *gathered);
};

extern const struct channelizer_kernels FOR_EACH_LEVEL(channelizer_kernels);

static inline const struct channelizer_kernels *channelizer_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, channelizer_kernels);
}
