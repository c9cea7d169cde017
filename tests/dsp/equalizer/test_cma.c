// CMA on one block, from taps that a long run could have left.
#include <stdlib.h>

#include "dsp/equalizer/kernels.h"
#include "tests/support/check.h"
#include "tests/support/link.h"

#define MOD_INDEX 0.7
#define RAY_GAIN  0.6f

enum {
    RAY_DELAY_POINTS = 4,
};

struct trial {
    struct equalizer_scratch scratch;
    struct cma_points points;
    struct equalizer_design design;
    enum simd_level simd;
    struct adaptation adaptation;
    struct correction correction;
};

static void adapt_to_a_block_with_multipath(struct trial *trial)
{
    struct cma_points *points = &trial->points;
    float complex sent[COUNT_OF(points->re)];
    double cycles = 0;
    for (size_t point = 0; point < COUNT_OF(sent); point++) {
        for (size_t sample = point * TAP_SPACING; sample < (point + 1) * TAP_SPACING; sample++)
            cycles += (random_at(sample / SAMPLES_PER_BIT) % 2 ? 0.5 : -0.5) * MOD_INDEX /
                      SAMPLES_PER_BIT;
        sent[point] = (float complex)exact_phasor(cycles);
        const float complex received =
            sent[point] +
            (point >= RAY_DELAY_POINTS ? RAY_GAIN * sent[point - RAY_DELAY_POINTS] : 0);
        points->re[point] = crealf(received);
        points->im[point] = cimagf(received);
    }
    const struct cma_source source = {points->re + MAIN_TAP, points->im + MAIN_TAP};
    equalizer_kernels_for(trial->simd)
        ->adapt(&trial->design, &trial->scratch, &source, &trial->adaptation, &trial->correction);
    assert_true(trial->correction.is_active);
    assert_false(trial->correction.is_split);
}

// A moving ray rotates the taps a little with every update, and the cost does not depend on phase.
static void the_output_keeps_the_phase_of_the_input(void **state)
{
    const enum simd_level simd = level_under_test(state);
    struct trial *trial = must_allocate(1, sizeof *trial);
    trial->simd = simd;
    const struct equalizer_settings settings = {.bit_rate_hz = 2e6, .half_width_bit_rates = 1.1};
    equalizer_design_make(&trial->design, &settings);
    adapt_to_a_block_with_multipath(trial);

    float *taps = trial->correction.taps[QUARTERS - 1];
    for (int tenths = 1; tenths < 10; tenths++) {
        for (int tap = 0; tap < TAPS; tap++) {
            const float complex rotated = complex_of(taps[tap], taps[IMAGINARY + tap]) *
                                          (float complex)exact_phasor(tenths / 10.0);
            taps[tap] = crealf(rotated);
            taps[IMAGINARY + tap] = cimagf(rotated);
        }
        adapt_to_a_block_with_multipath(trial);
        assert_near(atan2f(taps[IMAGINARY + MAIN_TAP], taps[MAIN_TAP]), 0, 0.1);
    }
    free(trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {AT_EACH_SIMD_LEVEL(the_output_keeps_the_phase_of_the_input)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
