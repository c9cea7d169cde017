// A radix-2 FFT by one block of threads, in shared or global memory. The transforms here are short
// and lie inside other kernels, where cuFFT cannot be called.
#pragma once

#include "gpu/base/reduction.cuh"

// In place, by decimation in frequency, so the bins come out in bit-reversed order. `count` is a
// power of two. The threads share out each pass's butterflies.
template <int THREADS> __device__ void block_fft(complex_float *points, int count)
{
    for (int gap = count / 2; gap > 0; gap /= 2) {
        __syncthreads();
        const float cycles_per_place = -0.5f / static_cast<float>(gap);
        for (int pair = thread_index(); pair < count / 2; pair += THREADS) {
            const int place = pair & (gap - 1);
            const int at = 2 * pair - place;
            const complex_float first = points[at];
            const complex_float second = points[at + gap];
            points[at] = first + second;
            points[at + gap] =
                (first - second) * unit_phasor(static_cast<float>(place) * cycles_per_place);
        }
    }
    __syncthreads();
}

// Where the transform leaves a bin, which may be negative.
__device__ inline unsigned place_of_bin(int bin, int count)
{
    return __brev(bin) >> (__clz(count) + 1);
}
