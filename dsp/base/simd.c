#include "dsp/base/simd.h"

#include "dsp/kernels/kernels.h"

static const struct kernels *kernels_for(enum simd_level level)
{
#ifdef __x86_64__
    if (level == SIMD_AVX512)
        return &kernels_avx512;
    if (level == SIMD_AVX2)
        return &kernels_avx2;
#endif
    return level == SIMD_PLAIN ? &kernels_plain : NULL;
}

bool simd_is_built(enum simd_level level)
{
    return kernels_for(level) != NULL;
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
    return level == SIMD_PLAIN;
}

const struct kernels *kernels_select(enum simd_level level, struct error *error)
{
    if (simd_is_usable(level))
        return kernels_for(level);
    error_set(error, "this CPU cannot run the %s kernels", simd_level_name(level));
    return NULL;
}

enum simd_level simd_best_level(void)
{
    if (simd_is_usable(SIMD_AVX512))
        return SIMD_AVX512;
    return simd_is_usable(SIMD_AVX2) ? SIMD_AVX2 : SIMD_PLAIN;
}

const char *simd_level_name(enum simd_level level)
{
    static const char *const names[SIMD_LEVEL_COUNT] = {
        [SIMD_PLAIN] = "plain", [SIMD_AVX2] = "avx2", [SIMD_AVX512] = "avx512"};
    return names[level];
}
