// The method of Li, Shan and Gao (2016), as the yardstick: a thread for each window, which
// correlates it with all 2^N references. The window is held in registers, and a warp reads each
// reference from the cache together, so that the method is measured and not a poor use of memory.
#pragma once

#include "gpu/kernels.cuh"

template <int WINDOW_BITS>
__global__ void detect_directly(const float2 *__restrict__ references,
                                const struct cell_samples *__restrict__ samples, unsigned bits,
                                float *__restrict__ margins)
{
    constexpr int LENGTH = WINDOW_BITS * SAMPLES_PER_BIT;
    constexpr int REACH = WINDOW_BITS / 2;
    const unsigned bit = blockIdx.x * blockDim.x + threadIdx.x;
    if (bit >= bits)
        return;

    float2 window[LENGTH];
#pragma unroll
    for (int i = 0; i < LENGTH; i++) {
        const unsigned at = CELL_BITS + bit - REACH + i / SAMPLES_PER_BIT;
        const cell_samples &cell = samples[at / CELL_BITS];
        window[i] = {cell.re[i % SAMPLES_PER_BIT][at % CELL_BITS],
                     cell.im[i % SAMPLES_PER_BIT][at % CELL_BITS]};
    }

    float best_zero = 0;
    float best_one = 0;
    for (int candidate = 0; candidate < 1 << WINDOW_BITS; candidate++) {
        float2 sum = {0, 0};
#pragma unroll
        for (int i = 0; i < LENGTH; i++) {
            const float2 reference = references[candidate * LENGTH + i];
            sum.x = fmaf(window[i].x, reference.x, fmaf(window[i].y, reference.y, sum.x));
            sum.y = fmaf(window[i].y, reference.x, fmaf(-window[i].x, reference.y, sum.y));
        }
        const float power = sum.x * sum.x + sum.y * sum.y;
        if (candidate >> REACH & 1)
            best_one = fmaxf(best_one, power);
        else
            best_zero = fmaxf(best_zero, power);
    }
    margins[bit] = sqrtf(best_one) - sqrtf(best_zero);
}
