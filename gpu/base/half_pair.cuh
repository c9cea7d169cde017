// Two half-precision numbers in one register, which one instruction works on together.
#pragma once

#include <cuda_runtime.h>

#ifdef __CUDA_ARCH__
#include <cuda_fp16.h>

using half_pair = __half2;
#define pair_of      __floats2half2_rn
#define pair_low     __low2float
#define pair_high    __high2float
#define pair_swapped __lowhigh2highlow
#define pair_fma     __hfma2

__device__ inline half_pair pair_max(half_pair a, half_pair b)
{
#if __CUDA_ARCH__ >= 800
    return __hmax2(a, b);
#else
    const half_pair a_wins = __hgt2(a, b); // Turing has no maximum, but this is 1 or 0
    return __hfma2(a_wins, a, __hfma2(-a_wins, b, b));
#endif
}

#else
// For the emulator and nvcc's host pass: floats, rounded to a half's 11 bits but not to its range.
struct half_pair {
    float low, high;
};

// Drops the 13 lowest bits of the significand, rounding to the nearest and ties to even.
__device__ inline float rounded_to_half(float value)
{
    unsigned bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    bits = (bits + 0xFFFU + (bits >> 13 & 1)) & ~0x1FFFU;
    __builtin_memcpy(&value, &bits, sizeof bits);
    return value;
}

__device__ inline half_pair pair_of(float low, float high)
{
    return {rounded_to_half(low), rounded_to_half(high)};
}

__device__ inline float pair_low(half_pair a)
{
    return a.low;
}

__device__ inline float pair_high(half_pair a)
{
    return a.high;
}

__device__ inline half_pair pair_swapped(half_pair a)
{
    return {a.high, a.low};
}

__device__ inline half_pair pair_fma(half_pair a, half_pair b, half_pair c)
{
    return pair_of(a.low * b.low + c.low, a.high * b.high + c.high);
}

__device__ inline half_pair pair_max(half_pair a, half_pair b)
{
    return {a.low > b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

__device__ inline half_pair operator-(half_pair a)
{
    return {-a.low, -a.high};
}

__device__ inline half_pair operator+(half_pair a, half_pair b)
{
    return pair_of(a.low + b.low, a.high + b.high);
}

__device__ inline half_pair operator*(half_pair a, half_pair b)
{
    return pair_of(a.low * b.low, a.high * b.high);
}
#endif
