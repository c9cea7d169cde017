// The CUDA side of dsp/base/portable.h: complex numbers and rings, under the names that C has for
// them. With these a kernel can include the *_core.h headers of dsp/, and so make each decision
// with the same code as the CPU. Include this before any of them.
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

// exp(2 pi j cycles), for a few cycles at most.
__device__ inline complex_float unit_phasor(float cycles)
{
    complex_float turn;
    sincosf(6.2831853f * (cycles - rintf(cycles)), &turn.im, &turn.re);
    return turn;
}

// The same for a phase in units of 2^-32 cycles. Such phases add up and wrap without rounding.
__device__ inline complex_float unit_phasor_fixed(uint32_t fraction)
{
    complex_float turn;
    sincosf(static_cast<float>(static_cast<int32_t>(fraction)) * (6.2831853f * 0x1p-32f), &turn.im,
            &turn.re);
    return turn;
}

// Its length is a power of two, chosen at run time to hold the longest job and what that looks back
// at. A stream's first job finds zeros at negative indices.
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
