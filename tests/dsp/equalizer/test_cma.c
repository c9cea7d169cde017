// The equalizer's fit of one block, from taps that a long run could have left.
#include <stdlib.h>

#include "dsp/equalizer/adaptation_core.h"
#include "dsp/equalizer/kernels.h"
#include "tests/support/check.h"
#include "tests/support/link.h"

#define MOD_INDEX 0.7
#define ECHO_GAIN 0.6f

enum {
    ECHO_POINTS = 4,
};

struct trial {
    struct cma_workspace fit;
    struct equalizer_design design;
    struct thread_group group;
    struct adaptation adaptation;
    struct correction correction;
};

static void examine_a_block_with_an_echo(struct trial *trial)
{
    struct cma_points *points = &trial->fit.input;
    float complex sent[COUNT_OF(points->re)];
    double cycles = 0;
    for (size_t point = 0; point < COUNT_OF(sent); point++) {
        for (size_t sample = point * TAP_SPACING; sample < (point + 1) * TAP_SPACING; sample++)
            cycles += (random_at(sample / SAMPLES_PER_BIT) % 2 ? 0.5 : -0.5) * MOD_INDEX /
                      SAMPLES_PER_BIT;
        sent[point] = (float complex)exact_phasor(cycles);
        const float complex heard =
            sent[point] + (point >= ECHO_POINTS ? ECHO_GAIN * sent[point - ECHO_POINTS] : 0);
        points->re[point] = crealf(heard);
        points->im[point] = cimagf(heard);
    }
    adaptation_update(&trial->group, &trial->design, &trial->fit, &trial->adaptation,
                      &trial->correction);
    assert_true(trial->adaptation.is_active);
}

// An echo that moves turns the taps a little with every fit, and nothing in the ripple objects.
static void the_output_keeps_the_phase_of_the_input(void **state)
{
    const enum simd_level simd = level_under_test(state);
    struct trial *trial = must_allocate(1, sizeof *trial);
    trial->group.simd = simd;
    const struct equalizer_settings settings = {.bit_rate_hz = 2e6, .half_width_bit_rates = 1.1};
    equalizer_design_make(&trial->design, &settings);
    examine_a_block_with_an_echo(trial);

    struct equalizer_taps *taps = &trial->correction.taps;
    for (int tenths = 1; tenths < 10; tenths++) {
        for (int tap = 0; tap < TAPS; tap++) {
            const float complex turned = complex_of(taps->re[tap], taps->im[tap]) *
                                         (float complex)exact_phasor(tenths / 10.0);
            taps->re[tap] = crealf(turned);
            taps->im[tap] = cimagf(turned);
        }
        examine_a_block_with_an_echo(trial);
        assert_near(atan2f(taps->im[MAIN_TAP], taps->re[MAIN_TAP]), 0, 0.1);
    }
    free(trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {AT_EACH_SIMD_LEVEL(the_output_keeps_the_phase_of_the_input)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
