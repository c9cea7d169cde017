// The method of Li, Shan and Gao (2016), as the yardstick: a thread for each window, which
// correlates it with all 2^N references. The window is held in registers, and a warp reads each
// reference from the cache together, so that the method is measured and not a poor use of memory.
#pragma once

#include "gpu/base/runtime.cuh"
#include "gpu/bench/gpu_bench.h"

// Adds the sample times the reference's conjugate.
__device__ inline void accumulate(float2 &sum, float2 sample, float2 reference)
{
    sum.x = fmaf(sample.x, reference.x, fmaf(sample.y, reference.y, sum.x));
    sum.y = fmaf(sample.y, reference.x, fmaf(-sample.x, reference.y, sum.y));
}

__device__ inline void keep_best(float2 sum, int middle_bit, float &best_zero, float &best_one)
{
    const float power = sum.x * sum.x + sum.y * sum.y;
    if (middle_bit != 0)
        best_one = fmaxf(best_one, power);
    else
        best_zero = fmaxf(best_zero, power);
}

template <int WINDOW_BITS>
__global__ void detect_directly(const float2 *__restrict__ references,
                                const float *__restrict__ samples, unsigned bits,
                                float *__restrict__ soft)
{
    constexpr int LENGTH = WINDOW_BITS * SAMPLES_PER_BIT;
    constexpr int REACH = WINDOW_BITS / 2;
    const unsigned bit = blockIdx.x * blockDim.x + threadIdx.x;
    if (bit >= bits)
        return;

    float2 window[LENGTH];
#pragma unroll
    for (int i = 0; i < LENGTH; i++) {
        const unsigned at = SEGMENT_BITS + bit - REACH + i / SAMPLES_PER_BIT;
        const segment_samples &segment =
            reinterpret_cast<const segment_samples *>(samples)[at / SEGMENT_BITS];
        window[i] = {segment.re[i % SAMPLES_PER_BIT][at % SEGMENT_BITS],
                     segment.im[i % SAMPLES_PER_BIT][at % SEGMENT_BITS]};
    }

    float best_zero = 0;
    float best_one = 0;
    for (int candidate = 0; candidate < 1 << WINDOW_BITS; candidate++) {
        float2 sum = {0, 0};
#pragma unroll
        for (int i = 0; i < LENGTH; i++)
            accumulate(sum, window[i], references[candidate * LENGTH + i]);
        keep_best(sum, candidate >> REACH & 1, best_zero, best_one);
    }
    soft[bit] = sqrtf(best_one) - sqrtf(best_zero);
}

// The same at the paper's own rate. That window is too long for the registers, so it is read from
// the cache again for each group of candidates.
template <int WINDOW_BITS>
__global__ void detect_directly_oversampled(const float2 *__restrict__ references,
                                            const float *__restrict__ samples, unsigned bits,
                                            float *__restrict__ soft)
{
    constexpr int RATE = PAPER_SAMPLES_PER_BIT;
    constexpr int LENGTH = WINDOW_BITS * RATE;
    constexpr int REACH = WINDOW_BITS / 2;
    constexpr int GROUP = 8; // all that the shortest window has
    using segment_rows = float[2][RATE][SEGMENT_BITS];
    const unsigned bit = blockIdx.x * blockDim.x + threadIdx.x;
    if (bit >= bits)
        return;

    float best_zero = 0;
    float best_one = 0;
    for (int first = 0; first < 1 << WINDOW_BITS; first += GROUP) {
        float2 sums[GROUP] = {};
#pragma unroll 1
        for (int in_window = 0; in_window < WINDOW_BITS; in_window++) {
            const unsigned at = SEGMENT_BITS + bit - REACH + in_window;
            const segment_rows &segment =
                reinterpret_cast<const segment_rows *>(samples)[at / SEGMENT_BITS];
#pragma unroll
            for (int i = 0; i < RATE; i++) {
                const float2 sample = {segment[0][i][at % SEGMENT_BITS],
                                       segment[1][i][at % SEGMENT_BITS]};
#pragma unroll
                for (int member = 0; member < GROUP; member++)
                    accumulate(sums[member], sample,
                               references[(first + member) * LENGTH + in_window * RATE + i]);
            }
        }
#pragma unroll
        for (int member = 0; member < GROUP; member++)
            keep_best(sums[member], (first + member) >> REACH & 1, best_zero, best_one);
    }
    soft[bit] = sqrtf(best_one) - sqrtf(best_zero);
}
