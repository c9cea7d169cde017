// Small arithmetic that several stages share.
#pragma once

#include <math.h>
#include <stddef.h>

#include "dsp/portable.h"

#define PI_F          3.14159265f
#define COUNT_OF(all) (sizeof(all) / sizeof((all)[0]))

PORTABLE size_t fewer(size_t a, size_t b)
{
    return a < b ? a : b;
}

// Unlike fminf and fmaxf these need no library call; no NaN gets this far.
PORTABLE float smaller(float a, float b)
{
    return a < b ? a : b;
}

PORTABLE float larger(float a, float b)
{
    return a > b ? a : b;
}

PORTABLE float clamp(float value, float lowest, float highest)
{
    return smaller(larger(value, lowest), highest);
}

PORTABLE float squared(float value)
{
    return value * value;
}

PORTABLE float power_of(complex_float value)
{
    return squared(crealf(value)) + squared(cimagf(value));
}

// exp(2 pi j cycles)
PORTABLE complex_float phasor(double cycles)
{
    const float radians = 2 * PI_F * (float)(cycles - rint(cycles));
    return complex_of(cosf(radians), sinf(radians));
}
