// The instruction sets that the CPU kernels are built for, and which of them this CPU has.
//
// A folder's kernels are written once, on the vector type in lanes.h. Its kernels.c gathers them in
// a table, and the Makefile compiles that file once for each instruction set. A stage picks its
// table when it is created, so no inner loop tests a flag. Only scratch space needs aligning.
#pragma once

#include <stdbool.h>

#include "dsp/base/error.h"

enum simd_level {
    SIMD_PLAIN,
    SIMD_AVX2,
    SIMD_AVX512,
};

enum {
    SIMD_LEVEL_COUNT = SIMD_AVX512 + 1,
    WIDEST_LANES = 16, // floats in a vector
};

// The level must be usable.
#ifdef __x86_64__
#define TABLE_FOR_LEVEL(level, plain, avx2, avx512)                                                \
    ((level) == SIMD_AVX512 ? &(avx512) : (level) == SIMD_AVX2 ? &(avx2) : &(plain))
#else
#define TABLE_FOR_LEVEL(level, plain, avx2, avx512) ((void)(level), &(plain))
#endif

// Within a kernels.c, the name of the table for the instruction set that is being compiled.
#if !defined(LANES) || LANES == 1
#define FOR_THESE_LANES(plain, avx2, avx512) plain
#elif LANES == 8
#define FOR_THESE_LANES(plain, avx2, avx512) avx2
#else
#define FOR_THESE_LANES(plain, avx2, avx512) avx512
#endif

bool simd_is_built(enum simd_level level);
bool simd_is_usable(enum simd_level level);
// As simd_is_usable, with a message if it is not.
bool simd_check(enum simd_level level, struct error *error);
enum simd_level simd_best_level(void);
const char *simd_level_name(enum simd_level level);
