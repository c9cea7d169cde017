// Stands in for CUDA's pairs of half-precision numbers. These are floats, rounded to a half's 11
// bits but not to its range.
#pragma once

#include "gpu/emulator/cuda_runtime.h"

// Drops the 13 lowest bits of the significand, rounding to the nearest and ties to even.
inline float rounded_to_half(float value)
{
    const uint32_t bits = __float_as_uint(value);
    return __uint_as_float((bits + 0xFFFU + (bits >> 13 & 1)) & ~0x1FFFU);
}

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the names are CUDA's
struct __half2 {
    float low, high;
};

#define __low2float(pair)  ((pair).low)
#define __high2float(pair) ((pair).high)

inline __half2 __floats2half2_rn(float low, float high)
{
    return {rounded_to_half(low), rounded_to_half(high)};
}

inline __half2 __lowhigh2highlow(__half2 a)
{
    return {a.high, a.low};
}

inline __half2 __low2half2(__half2 a)
{
    return {a.low, a.low};
}

inline __half2 __high2half2(__half2 a)
{
    return {a.high, a.high};
}

inline __half2 __hfma2(__half2 a, __half2 b, __half2 c)
{
    return __floats2half2_rn(a.low * b.low + c.low, a.high * b.high + c.high);
}

inline __half2 __hmax2(__half2 a, __half2 b)
{
    return {a.low > b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

inline __half2 operator-(__half2 a)
{
    return {-a.low, -a.high};
}

inline __half2 operator+(__half2 a, __half2 b)
{
    return __floats2half2_rn(a.low + b.low, a.high + b.high);
}

inline __half2 operator*(__half2 a, __half2 b)
{
    return __floats2half2_rn(a.low * b.low, a.high * b.high);
}
