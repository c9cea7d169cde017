// cmocka, with the few additions that the tests share.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <complex.h>
#include <math.h>
#include <string.h>

#include "dsp/base/numbers.h"
#include "dsp/base/random.h"
#include "dsp/base/simd.h"

// Unlike cmocka's own, this works in double precision and fails on NaN.
#define assert_near(actual, expected, tolerance)                                                   \
    check_near((double)(actual), (double)(expected), tolerance, #actual, __FILE__, __LINE__)

static inline void check_near(double actual, double expected, double tolerance, const char *what,
                              const char *file, int line)
{
    if (fabs(actual - expected) <= tolerance)
        return;
    print_error("%s is %.9g, not within %g of %.9g\n", what, actual, tolerance, expected);
    _fail(file, line);
}

// The next of a repeatable series, from `low` up to `high`.
static inline double draw(uint64_t *seed, double low, double high)
{
    return low + (high - low) * ldexp((double)(random_at((*seed)++) >> 11), -53);
}

static inline double complex exact_phasor(double cycles)
{
    return cexp(2 * M_PI * (double complex)I * cycles);
}

// For a file whose tests share a set_up and a tear_down.
#define WITH_TRIAL(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

// Lists a test once for each instruction set, so that the output says which ones a run covered.
#define AT_LEVEL(test, name, level)                                                                \
    {                                                                                              \
#test ", " name, test, NULL, NULL, &(enum simd_level)                                      \
        {                                                                                          \
            level                                                                                  \
        }                                                                                          \
    }
#ifdef __aarch64__
#define AT_EACH_SIMD_LEVEL(test)                                                                   \
    AT_LEVEL(test, "plain", SIMD_PLAIN), AT_LEVEL(test, "neon", SIMD_NEON)
#else
#define AT_EACH_SIMD_LEVEL(test)                                                                   \
    AT_LEVEL(test, "plain", SIMD_PLAIN), AT_LEVEL(test, "avx2", SIMD_AVX2),                        \
        AT_LEVEL(test, "avx512", SIMD_AVX512)
#endif

// Skips the test on a CPU that lacks the level.
static inline enum simd_level level_under_test(void **state)
{
    const enum simd_level level = *(enum simd_level *)*state;
    if (!simd_is_usable(level))
        skip();
    return level;
}
