// Reductions and scans across a warp or a block, by shuffles. All the threads must make the same
// calls. The order of the arithmetic is fixed, so results repeat to the last bit.
#pragma once

#include "gpu/base/portable.cuh"

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = ~0U;

__device__ inline int thread_index()
{
    return static_cast<int>(threadIdx.x);
}

__device__ inline int lane_index()
{
    return thread_index() % WARP;
}

__device__ inline int warp_index()
{
    return thread_index() / WARP;
}

// For a kernel that gives each item to `threads` consecutive threads.
__device__ inline int64_t item_index(unsigned threads)
{
    return (static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x) / threads;
}

// The value that another lane holds. `lane` is taken modulo the warp's size.
template <typename T> __device__ T from_lane(T value, int lane)
{
    return __shfl_sync(ALL_LANES, value, lane, WARP);
}

__device__ inline complex_float from_lane(complex_float value, int lane)
{
    return {from_lane(value.re, lane), from_lane(value.im, lane)};
}

struct add {
    template <typename T> __device__ T operator()(T a, T b) const
    {
        return a + b;
    }
};

struct maximum {
    template <typename T> __device__ T operator()(T a, T b) const
    {
        return a > b ? a : b;
    }
};

struct minimum {
    template <typename T> __device__ T operator()(T a, T b) const
    {
        return a < b ? a : b;
    }
};

// A butterfly reduction over each `lanes` consecutive lanes, a power of two. All get the result.
template <typename T, typename Join = add>
__device__ T warp_reduce(T value, int lanes = WARP, Join join = {})
{
    for (int gap = 1; gap < lanes; gap *= 2)
        value = join(value, from_lane(value, lane_index() ^ gap));
    return value;
}

// The same for a whole block of THREADS, a power of two.
template <int THREADS, typename T, typename Join = add>
__device__ T block_reduce(T value, Join join = {})
{
    value = warp_reduce(value, WARP, join);
    if constexpr (THREADS > WARP) {
        __shared__ T of_warps[THREADS / WARP];
        __syncthreads();
        if (lane_index() == 0)
            of_warps[warp_index()] = value;
        __syncthreads();
        value = warp_reduce(of_warps[lane_index() % (THREADS / WARP)], THREADS / WARP, join);
    }
    return value;
}

// Sums each of COUNT values, a power of two, across the warp, and gives a lane the sum at its own
// index modulo COUNT. Partners trade halves, which takes one shuffle a value in place of five.
template <int COUNT, typename T>
__device__ T warp_reduce_each(const T (&values)[COUNT], int gap = 1)
{
    if constexpr (COUNT == 1) {
        T sum = values[0];
        for (; gap < WARP; gap *= 2)
            sum += from_lane(sum, lane_index() ^ gap);
        return sum;
    } else {
        const bool is_odd = lane_index() & gap;
        T kept[COUNT / 2];
#pragma unroll
        for (int i = 0; i < COUNT; i += 2) {
            const T even = values[i];
            const T odd = values[i + 1];
            kept[i / 2] =
                (is_odd ? odd : even) + from_lane(is_odd ? even : odd, lane_index() ^ gap);
        }
        return warp_reduce_each(kept, 2 * gap);
    }
}

// An inclusive scan (Hillis and Steele): each lane gets its value joined to those before it.
template <typename T, typename Join = add> __device__ T warp_scan(T value, Join join = {})
{
    for (int gap = 1; gap < WARP; gap *= 2) {
        const T before = from_lane(value, lane_index() - gap);
        value = lane_index() >= gap ? join(before, value) : value;
    }
    return value;
}

constexpr int SCAN_THREADS = WARP * WARP;

// The same for a block of SCAN_THREADS. A kernel may call it only once.
template <typename T, typename Join = add> __device__ T block_scan(T value, Join join = {})
{
    __shared__ T of_warps[WARP];
    value = warp_scan(value, join);
    if (lane_index() == WARP - 1)
        of_warps[warp_index()] = value;
    __syncthreads();
    const T before = from_lane(warp_scan(of_warps[lane_index()], join), warp_index() - 1);
    return warp_index() > 0 ? join(before, value) : value;
}

// Packs a value and its index into one integer, so that a reduction by `maximum` finds the greatest
// value, and the first of equals. A float's bits sort as an integer once its sign is dealt with.
__device__ inline uint64_t argmax_key(float value, int index)
{
    const uint32_t bits = __float_as_uint(value);
    const uint32_t in_order = bits >> 31 ? ~bits : bits | 1U << 31;
    return static_cast<uint64_t>(in_order) << 32 | ~static_cast<uint32_t>(index);
}

// The greatest of the warp's keys. From Ampere on, each half takes one instruction.
__device__ inline uint64_t warp_greatest_key(uint64_t key)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    const uint32_t upper = __reduce_max_sync(ALL_LANES, static_cast<uint32_t>(key >> 32));
    const uint32_t lower = key >> 32 == upper ? static_cast<uint32_t>(key) : 0;
    return static_cast<uint64_t>(upper) << 32 | __reduce_max_sync(ALL_LANES, lower);
#else
    return warp_reduce(key, WARP, maximum{});
#endif
}

__device__ inline float value_of_key(uint64_t key)
{
    const auto in_order = static_cast<uint32_t>(key >> 32);
    return __uint_as_float(in_order >> 31 ? in_order ^ 1U << 31 : ~in_order);
}

__device__ inline int index_of_key(uint64_t key)
{
    return static_cast<int>(~static_cast<uint32_t>(key));
}
