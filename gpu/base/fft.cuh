// A radix-2^2 FFT by one block of threads, in shared or global memory. The transforms here are
// short and lie inside other kernels, where cuFFT cannot be called.
#pragma once

#include "gpu/base/reduction.cuh"

// In place, by decimation in frequency, so the bins come out in bit-reversed order. `count` is a
// power of two. The threads share out the butterflies, each of which does two passes of radix 2.
// Several transforms that lie one after another are taken together.
template <int THREADS>
__device__ void block_fft(complex_float *points, int count, int transforms = 1)
{
    for (int gap = count / 4; gap > 0; gap /= 4) {
        __syncthreads();
        const float cycles_per_place = -0.25f / static_cast<float>(gap);
#pragma unroll 2
        for (int quad = thread_index(); quad < transforms * count / 4; quad += THREADS) {
            const int place = quad & (gap - 1);
            const int at = 4 * quad - 3 * place;
            const complex_float a = points[at];
            const complex_float b = points[at + gap];
            const complex_float c = points[at + 2 * gap];
            const complex_float d = points[at + 3 * gap];
            const complex_float turn = unit_phasor(static_cast<float>(place) * cycles_per_place);
            const complex_float twice = turn * turn;
            const complex_float across = complex_of(b.im - d.im, d.re - b.re); // -j (b - d)
            points[at] = (a + c) + (b + d);
            points[at + gap] = ((a + c) - (b + d)) * twice;
            points[at + 2 * gap] = ((a - c) + across) * turn;
            points[at + 3 * gap] = ((a - c) - across) * (turn * twice);
        }
    }
    __syncthreads();
    // An odd power of two leaves one pass of radix 2.
    for (int at = 2 * thread_index(); __clz(count) % 2 == 0 && at < transforms * count;
         at += 2 * THREADS) {
        const complex_float first = points[at];
        const complex_float second = points[at + 1];
        points[at] = first + second;
        points[at + 1] = first - second;
    }
    __syncthreads();
}

// Where the transform leaves a bin, which may be negative.
__device__ inline unsigned place_of_bin(int bin, int count)
{
    return __brev(bin) >> (__clz(count) + 1);
}
