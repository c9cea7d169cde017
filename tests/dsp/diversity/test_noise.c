// The noise estimator on a constant envelope in Gaussian noise of known power.
#include "dsp/diversity/noise.h"
#include "tests/support/check.h"

enum {
    SETTLING_BLOCKS = 1000
};

struct trial {
    struct noise_estimator estimator;
    uint64_t seed;
};

// Returns what the estimator says after the last of the blocks.
static double take(struct trial *trial, int blocks, double signal_power, double noise_power)
{
    const struct diversity_kernels *kernels = diversity_kernels_for(SIMD_PLAIN);
    float estimate = 0;
    for (int block = 0; block < blocks; block++) {
        float re[BLOCK_SAMPLES], im[BLOCK_SAMPLES];
        for (int at = 0; at < BLOCK_SAMPLES; at++) {
            const double size = sqrt(-noise_power * log(1 - draw(&trial->seed, 0, 1)));
            const double complex noise = size * exact_phasor(draw(&trial->seed, 0, 1));
            re[at] = (float)(sqrt(signal_power) + creal(noise));
            im[at] = (float)cimag(noise);
        }
        estimate = noise_estimator_take(&trial->estimator, kernels->moments(re, im));
    }
    return (double)estimate;
}

static double in_db(double ratio)
{
    return 10 * log10(ratio);
}

static void the_noise_is_found_at_any_snr_and_level(void **state)
{
    (void)state;
    const double snrs_db[] = {-3, 0, 6, 15, 30}, noises[] = {1, 1e-9, 1e6, 0.01, 1e-4};
    for (size_t at = 0; at < COUNT_OF(snrs_db); at++) {
        struct trial trial = {.seed = at << 32};
        const double signal = noises[at] * pow(10, snrs_db[at] / 10);
        const double cautious = take(&trial, SETTLING_BLOCKS, signal, noises[at]);
        const double likeliest = noise_estimator_likeliest(&trial.estimator);
        assert_near(in_db(likeliest / noises[at]), 0, 0.25);
        // It errs on the high side, by the most where the signal is weak.
        assert_near(in_db(cautious / noises[at]), 0.3, 0.4);
    }
}

static void noise_alone_shows_no_signal(void **state)
{
    (void)state;
    struct trial trial = {.seed = 1};
    assert_near(noise_estimator_likeliest(&trial.estimator), 0, 0);
    assert_near(in_db(take(&trial, SETTLING_BLOCKS, 0, 3) / 3), 0, 0.3);
    assert_near(noise_estimator_likeliest(&trial.estimator), 0, 0);
}

static void fading_is_not_taken_for_noise(void **state)
{
    (void)state;
    struct trial trial = {.seed = 1};
    for (int block = 0; block < 2 * SETTLING_BLOCKS; block++) {
        const double estimate = take(&trial, 1, 20 * pow(cos(2 * M_PI * block / 100), 2), 1);
        if (block >= SETTLING_BLOCKS)
            assert_near(in_db(estimate), 0, 0.4);
    }
    assert_near(in_db(noise_estimator_likeliest(&trial.estimator)), 0, 0.25);
}

// The estimate is for the block NOISE_AHEAD_BLOCKS before the one that is taken.
static void the_estimate_covers_a_jammer_from_its_first_block_to_its_last(void **state)
{
    (void)state;
    struct trial trial = {.seed = 1};
    take(&trial, SETTLING_BLOCKS, 10, 1);
    take(&trial, NOISE_AHEAD_BLOCKS, 10, 100);
    for (int block = 0; block < 100; block++)
        assert_near(in_db(take(&trial, 1, 10, 100) / 100), 0, 3);
    for (int block = 0; block < NOISE_AHEAD_BLOCKS; block++)
        assert_true(take(&trial, 1, 10, 1) > 50);
    assert_near(in_db(take(&trial, 200, 10, 1)), 0, 1);
}

static void a_gap_leaves_the_estimate_as_it_was(void **state)
{
    (void)state;
    struct trial trial = {.seed = 1};
    const double before = take(&trial, SETTLING_BLOCKS, 10, 1);
    assert_near(take(&trial, 200, 0, 0), before, 0.01);
    assert_near(take(&trial, 1, 10, 1), before, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_noise_is_found_at_any_snr_and_level),
        cmocka_unit_test(noise_alone_shows_no_signal),
        cmocka_unit_test(fading_is_not_taken_for_noise),
        cmocka_unit_test(the_estimate_covers_a_jammer_from_its_first_block_to_its_last),
        cmocka_unit_test(a_gap_leaves_the_estimate_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
