// The fit's passes over a block, as a gang does them. dsp/equalizer/kernels.h says what each
// computes, and each ends with a wait. For CUDA, gpu/equalizer/cma_passes.cuh gives them.
#pragma once

#include "dsp/equalizer/equalizer_core.h"
#include "dsp/linalg/thread_group.h"

#ifndef __CUDACC__
#include "dsp/equalizer/kernels.h"

GROUP_INLINE void cma_normalise(struct thread_group *group, struct cma_points *points)
{
    equalizer_kernels_for(group->simd)->normalise(points);
}

GROUP_INLINE float cma_convolve(struct thread_group *group, const struct cma_points *input,
                                const struct equalizer_taps *taps, struct cma_points *output)
{
    return equalizer_kernels_for(group->simd)->convolve(input, taps, output);
}

GROUP_INLINE void cma_cross_correlate(struct thread_group *group, const struct cma_points *input,
                                      const struct cma_points *other, struct equalizer_taps *means)
{
    equalizer_kernels_for(group->simd)->cross_correlate(input, other, means);
}

GROUP_INLINE struct envelope_sums cma_step_output(struct thread_group *group,
                                                  const struct cma_points *change, float step,
                                                  struct cma_points *output,
                                                  struct cma_points *modulus_error)
{
    return equalizer_kernels_for(group->simd)->level(change, step, output, modulus_error);
}
#endif
