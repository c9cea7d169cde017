// Lets a header be read as C and as CUDA C++. For CUDA, gpu/base/portable.cuh gives these names
// instead.
#pragma once

#ifndef __CUDACC__
#include <complex.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>

#define PORTABLE static inline
#define CONSTANT // marks what CUDA may also need at compile time

typedef float complex complex_float;

PORTABLE complex_float complex_of(float re, float im)
{
    const union {
        float parts[2];
        complex_float whole;
    } value = {{re, im}};
    return value.whole;
}

// A stage's history is a ring whose length is a power of two, indexed by a count that never wraps.
// Places before the start read as zeros. A GPU works on long blocks, and has longer rings.
#define RING(type, name, length) type name[length]
#define RING_AT(ring, index)     ((ring)[(uint64_t)(index) % (sizeof(ring) / sizeof((ring)[0]))])
#endif
