// The instruction sets that the CPU kernels are built for, and which of them this CPU has.
#pragma once

#include <stdbool.h>

enum simd_level {
    SIMD_PLAIN,
    SIMD_AVX2,
    SIMD_AVX512,
};

enum {
    SIMD_LEVEL_COUNT = SIMD_AVX512 + 1
};

bool simd_is_built(enum simd_level level);
bool simd_is_usable(enum simd_level level);
enum simd_level simd_best_level(void);
const char *simd_level_name(enum simd_level level);
