// Arithmetic in half precision (FP16), where an instruction works on a pair of numbers.
#pragma once

#include <cuda_fp16.h>

#include "gpu/base/portable.cuh"

#include "dsp/base/lanes.h"

using half_pair = __half2;
#define pair_of __floats2half2_rn

KERNEL_INLINE half_pair pair_max(half_pair a, half_pair b)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
    const half_pair a_wins = __hgt2(a, b); // Turing has no maximum, but this is 1 or 0
    return __hfma2(a_wins, a, __hfma2(-a_wins, b, b));
#else
    return __hmax2(a, b);
#endif
}

// Two complex numbers: one in the low halves, and one in the high.
struct complex_pair {
    half_pair re, im;
};

KERNEL_INLINE complex_pair conjugate_of(complex_pair a)
{
    return {a.re, -a.im};
}

KERNEL_INLINE complex_pair operator+(complex_pair a, complex_pair b)
{
    return {a.re + b.re, a.im + b.im};
}

KERNEL_INLINE complex_pair operator*(complex_pair a, half_pair b)
{
    return {a.re * b, a.im * b};
}

KERNEL_INLINE complex_pair pair_multiply(complex_pair a, complex_pair b)
{
    return {__hfma2(a.re, b.re, -(a.im * b.im)), __hfma2(a.re, b.im, a.im * b.re)};
}

// a b + c
KERNEL_INLINE complex_pair pair_scale_add(complex_pair a, half_pair b, complex_pair c)
{
    return {__hfma2(a.re, b, c.re), __hfma2(a.im, b, c.im)};
}

// a . b + c
KERNEL_INLINE half_pair pair_dot(complex_pair a, complex_pair b, half_pair c)
{
    return __hfma2(a.re, b.re, __hfma2(a.im, b.im, c));
}

KERNEL_INLINE half_pair pair_power(complex_pair a)
{
    return __hfma2(a.re, a.re, a.im * a.im);
}
