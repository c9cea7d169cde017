// Small arithmetic that several stages share.
#pragma once

#include <complex.h>
#include <math.h>
#include <stddef.h>

#define PI_F          3.14159265f
#define COUNT_OF(all) (sizeof(all) / sizeof((all)[0]))

static inline size_t fewer(size_t a, size_t b)
{
    return a < b ? a : b;
}

// Unlike fminf and fmaxf these need no library call; no NaN gets this far.
static inline float smaller(float a, float b)
{
    return a < b ? a : b;
}

static inline float larger(float a, float b)
{
    return a > b ? a : b;
}

static inline float clamp(float value, float lowest, float highest)
{
    return smaller(larger(value, lowest), highest);
}

static inline float squared(float value)
{
    return value * value;
}

static inline float power_of(float complex value)
{
    return squared(crealf(value)) + squared(cimagf(value));
}

static inline float complex complex_of(float re, float im)
{
    const union {
        float parts[2];
        float complex whole;
    } value = {{re, im}};
    return value.whole;
}

static inline float complex phasor(double cycles)
{
    return complex_of((float)cos(2 * M_PI * cycles), (float)sin(2 * M_PI * cycles));
}
