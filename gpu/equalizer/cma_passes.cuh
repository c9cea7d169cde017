// The passes of least-squares CMA over a block's points, for a thread group of one CUDA block.
// dsp/equalizer/cma_core.h has the same functions for the CPU, and says what each computes.
//
// Each thread takes 7 consecutive points, so that one load from shared memory serves 7 sums.
#pragma once

#include <float.h>

#include "gpu/linalg/thread_group.cuh"

extern "C" {
#include "dsp/base/lanes.h"
#include "dsp/equalizer/equalizer_core.h"
}

// It is odd, so threads that each read their own run of points have no bank conflicts.
constexpr int THREAD_POINTS = CMA_BLOCK_POINTS / GROUP_THREADS;
constexpr int GROUP_WARPS = GROUP_THREADS / WARP;
static_assert(THREAD_POINTS * GROUP_THREADS == CMA_BLOCK_POINTS && GROUP_WARPS == CMA_SUBBLOCKS);

GROUP_INLINE complex_float point_at(const struct cma_points &points, int index)
{
    return {points.re[index], points.im[index]};
}

GROUP_INLINE void set_point(struct cma_points &points, int index, complex_float value)
{
    points.re[index] = value.re;
    points.im[index] = value.im;
}

// In four instructions; the operators would take six.
GROUP_INLINE void add_product(complex_float &sum, complex_float a, complex_float b)
{
    sum = {fmaf(a.re, b.re, fmaf(-a.im, b.im, sum.re)), fmaf(a.re, b.im, fmaf(a.im, b.re, sum.im))};
}

// A copy in shared memory, good until the next.
GROUP_INLINE const struct cma_points &staged(const struct cma_points &points)
{
    __shared__ struct cma_points copy;
    for (int index = thread_index(); index < CMA_BLOCK_POINTS + PADDED_TAPS; index += GROUP_THREADS)
        set_point(copy, index, point_at(points, index));
    __syncthreads();
    return copy;
}

GROUP_INLINE void cma_normalise(struct thread_group *group, struct cma_points *points)
{
    constexpr int COUNT = CMA_BLOCK_POINTS + PADDED_TAPS;
    float energy = 0;
    FOR_SHARE (group, index, COUNT)
        energy += power_of(point_at(*points, index));
    const float power = block_reduce<GROUP_THREADS>(energy) / COUNT;
    const float gain = power >= FLT_MIN ? 1 / sqrtf(power) : 0;
    FOR_SHARE (group, index, COUNT)
        set_point(*points, index, point_at(*points, index) * gain);
    thread_group_wait(group);
}

// Unrolled, the loops load each input once. That makes this pass and the next too long to inline.
static __noinline__ __device__ float cma_convolve(struct thread_group *,
                                                  const struct cma_points *input,
                                                  const struct equalizer_taps *taps,
                                                  struct cma_points *output)
{
    const struct cma_points &near = staged(*input);
    const int first = thread_index() * THREAD_POINTS;
    complex_float sums[THREAD_POINTS] = {};
    UNROLLED
    for (int tap = 0; tap < TAPS; tap++) {
        const complex_float weight = {taps->re[tap], taps->im[tap]};
        UNROLLED
        for (int i = 0; i < THREAD_POINTS; i++)
            add_product(sums[i], weight, point_at(near, first + i + tap));
    }
    float energy = 0;
    UNROLLED
    for (int i = 0; i < THREAD_POINTS; i++) {
        set_point(*output, first + i, sums[i]);
        energy += power_of(sums[i]);
    }
    return block_reduce<GROUP_THREADS>(energy) / CMA_BLOCK_POINTS;
}

static __noinline__ __device__ void cma_cross_correlate(struct thread_group *,
                                                        const struct cma_points *input,
                                                        const struct cma_points *other,
                                                        struct equalizer_taps *means)
{
    constexpr int LAGS_AT_ONCE = 16; // as the registers allow
    __shared__ complex_float of_warps[GROUP_WARPS][PADDED_TAPS];
    const struct cma_points &near = staged(*input);
    const int first = thread_index() * THREAD_POINTS;
    complex_float own[THREAD_POINTS];
    UNROLLED
    for (int i = 0; i < THREAD_POINTS; i++)
        own[i] = point_at(*other, first + i);
#pragma unroll 1
    for (int first_lag = 0; first_lag < TAPS; first_lag += LAGS_AT_ONCE) {
        complex_float sums[LAGS_AT_ONCE] = {};
        UNROLLED
        for (int lag = 0; lag < LAGS_AT_ONCE; lag++) {
            UNROLLED
            for (int i = 0; i < THREAD_POINTS; i++)
                add_product(sums[lag], conjf(point_at(near, first + first_lag + lag + i)), own[i]);
        }
        const complex_float sum = warp_reduce_each(sums);
        if (lane_index() < LAGS_AT_ONCE)
            of_warps[warp_index()][first_lag + lane_index()] = sum;
    }
    __syncthreads();
    if (const int lag = thread_index(); lag < TAPS) {
        complex_float sum = {};
        for (const complex_float *of_warp : of_warps)
            sum += of_warp[lag];
        means->re[lag] = sum.re / CMA_BLOCK_POINTS;
        means->im[lag] = sum.im / CMA_BLOCK_POINTS;
    }
    __syncthreads();
}

// Moves the output by a step, and measures its modulus error. A warp takes each sub-block.
GROUP_INLINE struct envelope_sums cma_step_output(struct thread_group *,
                                                  const struct cma_points *change, float step,
                                                  struct cma_points *output,
                                                  struct cma_points *modulus_error)
{
    const int first = warp_index() * CMA_SUBBLOCK_POINTS + lane_index();
    complex_float moved[THREAD_POINTS];
    float mean = 0;
    float power = 0;
    UNROLLED
    for (int i = 0; i < THREAD_POINTS; i++) {
        moved[i] = point_at(*output, first + i * WARP) + point_at(*change, first + i * WARP) * step;
        mean += sqrtf(power_of(moved[i]));
        power += power_of(moved[i]);
    }
    mean = warp_reduce(mean) / CMA_SUBBLOCK_POINTS;
    power = warp_reduce(power) / CMA_SUBBLOCK_POINTS;
    UNROLLED
    for (int i = 0; i < THREAD_POINTS; i++) {
        set_point(*output, first + i * WARP, moved[i]);
        set_point(*modulus_error, first + i * WARP,
                  moved[i] * modulus_error_factor(sqrtf(power_of(moved[i])), mean, power));
    }
    const auto over_subblocks = [](float of_subblock) {
        return block_reduce<GROUP_THREADS>(of_subblock) / WARP;
    };
    return {over_subblocks(squared(mean)), over_subblocks(power), over_subblocks(squared(power))};
}
