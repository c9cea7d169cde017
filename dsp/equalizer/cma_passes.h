// The fit's passes over a block, as a gang does them. dsp/kernels/kernels.h says what each
// computes, and each ends with a wait. For CUDA, gpu/equalizer/cma_passes.cuh gives them.
#pragma once

#include "dsp/equalizer/taps.h"
#include "dsp/linalg/thread_group.h"

#ifndef __CUDACC__
GANG_WORK void gang_normalise(struct gang *gang, struct points *points)
{
    gang->kernels->normalise(points);
}

GANG_WORK float gang_convolve(struct gang *gang, const struct points *input,
                              const struct taps *taps, struct points *output)
{
    return gang->kernels->convolve(input, taps, output);
}

GANG_WORK void gang_cross_correlate(struct gang *gang, const struct points *input,
                                    const struct points *other, struct taps *means)
{
    gang->kernels->cross_correlate(input, other, means);
}

GANG_WORK struct envelope gang_level(struct gang *gang, const struct points *change, float step,
                                     struct points *output, struct points *shortfall)
{
    return gang->kernels->level(change, step, output, shortfall);
}
#endif
