// The fit's passes over a block, as a gang does them. dsp/equalizer/kernels.h says what each
// computes, and each ends with a wait. For CUDA, gpu/equalizer/cma_passes.cuh gives them.
#pragma once

#include "dsp/equalizer/taps.h"
#include "dsp/linalg/thread_group.h"

#ifndef __CUDACC__
#include "dsp/equalizer/kernels.h"

GROUP_INLINE void gang_normalise(struct thread_group *gang, struct points *points)
{
    equalizer_kernels_for(gang->simd)->normalise(points);
}

GROUP_INLINE float gang_convolve(struct thread_group *gang, const struct points *input,
                                 const struct taps *taps, struct points *output)
{
    return equalizer_kernels_for(gang->simd)->convolve(input, taps, output);
}

GROUP_INLINE void gang_cross_correlate(struct thread_group *gang, const struct points *input,
                                       const struct points *other, struct taps *means)
{
    equalizer_kernels_for(gang->simd)->cross_correlate(input, other, means);
}

GROUP_INLINE struct envelope gang_level(struct thread_group *gang, const struct points *change,
                                        float step, struct points *output, struct points *shortfall)
{
    return equalizer_kernels_for(gang->simd)->level(change, step, output, shortfall);
}
#endif
