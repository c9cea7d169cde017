// What the threads of a warp or a block work out together. All of them must make the same calls,
// and the order of the arithmetic is fixed, so results repeat to the last bit.
#pragma once

#include "gpu/base/dialect.cuh"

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

// Of another lane of the warp, counted round its ends.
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

struct greater {
    template <typename T> __device__ T operator()(T a, T b) const
    {
        return a > b ? a : b;
    }
};

struct lesser {
    template <typename T> __device__ T operator()(T a, T b) const
    {
        return a < b ? a : b;
    }
};

// Joins the values of each `lanes` consecutive lanes, a power of two, and gives all the result.
template <typename T, typename Join = add>
__device__ T across_lanes(T value, int lanes = WARP, Join join = {})
{
    for (int gap = 1; gap < lanes; gap *= 2)
        value = join(value, from_lane(value, lane_index() ^ gap));
    return value;
}

// The same for a whole block of THREADS, a power of two.
template <int THREADS, typename T, typename Join = add>
__device__ T across_block(T value, Join join = {})
{
    value = across_lanes(value, WARP, join);
    if constexpr (THREADS > WARP) {
        __shared__ T of_warps[THREADS / WARP];
        __syncthreads();
        if (lane_index() == 0)
            of_warps[warp_index()] = value;
        __syncthreads();
        value = across_lanes(of_warps[lane_index() % (THREADS / WARP)], THREADS / WARP, join);
    }
    return value;
}

// Sums each of COUNT values, a power of two, across the warp, and gives a lane the sum at its own
// index modulo COUNT. Partners trade halves, which takes one shuffle a value in place of five.
template <int COUNT, typename T>
__device__ T each_across_lanes(const T (&values)[COUNT], int gap = 1)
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
        return each_across_lanes(kept, 2 * gap);
    }
}

// Gives each lane its value joined to those of the lanes before.
template <typename T, typename Join = add> __device__ T scan_lanes(T value, Join join = {})
{
    for (int gap = 1; gap < WARP; gap *= 2) {
        const T before = from_lane(value, lane_index() - gap);
        value = lane_index() >= gap ? join(before, value) : value;
    }
    return value;
}

constexpr int SCAN_THREADS = WARP * WARP;

// The same for a block of SCAN_THREADS, once in a kernel.
template <typename T, typename Join = add> __device__ T scan_block(T value, Join join = {})
{
    __shared__ T of_warps[WARP];
    value = scan_lanes(value, join);
    if (lane_index() == WARP - 1)
        of_warps[warp_index()] = value;
    __syncthreads();
    const T before = from_lane(scan_lanes(of_warps[lane_index()], join), warp_index() - 1);
    return warp_index() > 0 ? join(before, value) : value;
}

// A merit and its place in one number, so that `greater` picks the best, and the first of equals.
__device__ inline uint64_t ranked(float merit, int place)
{
    const uint32_t bits = __float_as_uint(merit);
    const uint32_t in_order = bits >> 31 ? ~bits : bits | 1U << 31;
    return static_cast<uint64_t>(in_order) << 32 | ~static_cast<uint32_t>(place);
}

__device__ inline float merit_of(uint64_t rank)
{
    const auto in_order = static_cast<uint32_t>(rank >> 32);
    return __uint_as_float(in_order >> 31 ? in_order ^ 1U << 31 : ~in_order);
}

__device__ inline int place_of(uint64_t rank)
{
    return static_cast<int>(~static_cast<uint32_t>(rank));
}

// exp(2 pi j cycles), for a few cycles at most.
__device__ inline complex_float turn_by(float cycles)
{
    complex_float turn;
    sincosf(6.2831853f * (cycles - rintf(cycles)), &turn.im, &turn.re);
    return turn;
}

// The same for a fraction of a cycle in 32 bits, which add up without rounding.
__device__ inline complex_float turn_by_fraction(uint32_t fraction)
{
    return turn_by(static_cast<float>(static_cast<int32_t>(fraction)) * 0x1p-32f);
}
