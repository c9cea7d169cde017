// What dsp/base/portable.h gives to C, for CUDA. Include it before any header that uses those
// names.
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>

#define PORTABLE static inline __host__ __device__
#define CONSTANT constexpr

struct alignas(8) complex_float {
    float re, im;
};

PORTABLE complex_float complex_of(float re, float im)
{
    return {re, im};
}

PORTABLE float crealf(complex_float value)
{
    return value.re;
}

PORTABLE float cimagf(complex_float value)
{
    return value.im;
}

PORTABLE float cargf(complex_float value)
{
    return atan2f(value.im, value.re);
}

PORTABLE complex_float conjf(complex_float value)
{
    return {value.re, -value.im};
}

PORTABLE complex_float operator+(complex_float a, complex_float b)
{
    return {a.re + b.re, a.im + b.im};
}

PORTABLE complex_float operator-(complex_float a, complex_float b)
{
    return {a.re - b.re, a.im - b.im};
}

PORTABLE complex_float operator*(complex_float a, complex_float b)
{
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

PORTABLE complex_float operator*(complex_float a, float b)
{
    return {a.re * b, a.im * b};
}

PORTABLE complex_float operator*(float a, complex_float b)
{
    return b * a;
}

PORTABLE void operator+=(complex_float &sum, complex_float more)
{
    sum = sum + more;
}

// Its length is a power of two, chosen at run time to hold a block and what the block looks back
// at.
template <typename T> struct device_ring {
    T *items;
    uint32_t mask;

    __host__ __device__ T &operator[](int64_t index) const
    {
        return items[static_cast<uint32_t>(index) & mask];
    }
};

#define RING(type, name, length) device_ring<type> name
#define RING_AT(ring, index)     ((ring)[index])
