// The instruction sets that the CPU kernels are built for, and which of them this CPU has.
//
// A folder's kernels are written once, on the vector type in lanes.h. Its kernels.c gathers them in
// a table, and the Makefile compiles that file once for each instruction set. A stage picks its
// table when it is created, so no inner loop tests a flag. Only scratch space needs aligning.
#pragma once

#include <stdbool.h>

#include "dsp/base/error.h"

// This architecture's levels come first, so all up to simd_best_level() are usable.
enum simd_level {
    SIMD_PLAIN,
#ifdef __aarch64__
    SIMD_NEON,
    SIMD_AVX2,
    SIMD_AVX512,
#else
    SIMD_AVX2,
    SIMD_AVX512,
    SIMD_NEON,
#endif
};

enum {
    SIMD_LEVEL_COUNT = 4,
    WIDEST_LANES = 16, // floats in a vector
};

// The names of a folder's tables, and the one for a level, which must be usable.
#if defined(__x86_64__)
#define FOR_EACH_LEVEL(table) table##_plain, table##_avx2, table##_avx512
#define TABLE_FOR_LEVEL(level, table)                                                              \
    ((level) == SIMD_AVX512 ? &table##_avx512                                                      \
     : (level) == SIMD_AVX2 ? &table##_avx2                                                        \
                            : &table##_plain)
#elif defined(__aarch64__)
#define FOR_EACH_LEVEL(table)         table##_plain, table##_neon
#define TABLE_FOR_LEVEL(level, table) ((level) == SIMD_NEON ? &table##_neon : &table##_plain)
#else
#define FOR_EACH_LEVEL(table)         table##_plain
#define TABLE_FOR_LEVEL(level, table) ((void)(level), &table##_plain)
#endif

// Within a kernels.c, the name of the table for the instruction set that is being compiled.
#if !defined(LANES) || LANES == 1
#define FOR_THESE_LANES(table) table##_plain
#elif LANES == 4
#define FOR_THESE_LANES(table) table##_neon
#elif LANES == 8
#define FOR_THESE_LANES(table) table##_avx2
#else
#define FOR_THESE_LANES(table) table##_avx512
#endif

bool simd_is_built(enum simd_level level);
bool simd_is_usable(enum simd_level level);
// As simd_is_usable, with a message if it is not.
bool simd_check(enum simd_level level, struct error *error);
enum simd_level simd_best_level(void);
const char *simd_level_name(enum simd_level level);
