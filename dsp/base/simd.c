#include "dsp/base/simd.h"

bool simd_is_built(enum simd_level level)
{
#if defined(__x86_64__)
    if (level == SIMD_AVX2 || level == SIMD_AVX512)
        return true;
#elif defined(__aarch64__)
    if (level == SIMD_NEON)
        return true;
#endif
    return level == SIMD_PLAIN;
}

bool simd_is_usable(enum simd_level level)
{
#ifdef __x86_64__
    if (level == SIMD_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (level == SIMD_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
    return simd_is_built(level); // every 64-bit Arm CPU has NEON
}

bool simd_check(enum simd_level level, struct error *error)
{
    return simd_is_usable(level) ||
           error_set(error, "this CPU cannot run the %s kernels", simd_level_name(level));
}

enum simd_level simd_best_level(void)
{
    if (simd_is_usable(SIMD_AVX512))
        return SIMD_AVX512;
    if (simd_is_usable(SIMD_AVX2))
        return SIMD_AVX2;
    return simd_is_usable(SIMD_NEON) ? SIMD_NEON : SIMD_PLAIN;
}

const char *simd_level_name(enum simd_level level)
{
    static const char *const names[SIMD_LEVEL_COUNT] = {[SIMD_PLAIN] = "plain",
                                                        [SIMD_NEON] = "neon",
                                                        [SIMD_AVX2] = "avx2",
                                                        [SIMD_AVX512] = "avx512"};
    return names[level];
}
