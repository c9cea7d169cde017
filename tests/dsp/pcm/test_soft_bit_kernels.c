// The kernels on a word of soft bits, each against its definition in double precision.
#include "dsp/pcm/kernels.h"
#include "tests/support/check.h"

static void draw_soft_bits(uint64_t *seed, float soft[SEGMENT_BITS])
{
    for (int bit = 0; bit < SEGMENT_BITS; bit++)
        soft[bit] = (float)(draw(seed, -1, 1) * exp(draw(seed, -6, 5)));
    soft[*seed % SEGMENT_BITS] = 0;
    soft[*seed % 7] = -1e30f;
}

static void a_soft_value_of_zero_has_neither_sign(void **state)
{
    const struct pcm_kernels *kernels = pcm_kernels_for(level_under_test(state));
    for (uint64_t seed = 0; seed < 10000; seed++) {
        float soft[SEGMENT_BITS];
        draw_soft_bits(&seed, soft);
        soft[seed % 11] = -0.0f;
        const struct soft_signs signs = kernels->signs(soft);
        for (int bit = 0; bit < SEGMENT_BITS; bit++) {
            assert_int_equal(signs.positive >> (SEGMENT_BITS - 1 - bit) & 1, soft[bit] > 0);
            assert_int_equal(signs.negative >> (SEGMENT_BITS - 1 - bit) & 1, soft[bit] < 0);
        }
    }
}

static void quantising_rounds_saturates_and_keeps_the_sign(void **state)
{
    const struct pcm_kernels *kernels = pcm_kernels_for(level_under_test(state));
    for (uint64_t seed = 0; seed < 10000; seed++) {
        float soft[SEGMENT_BITS];
        int8_t steps[SEGMENT_BITS];
        draw_soft_bits(&seed, soft);
        kernels->quantise(soft, 4, 1, steps);
        for (int bit = 0; bit < SEGMENT_BITS; bit++) {
            const double value = (double)soft[bit];
            const double size = value == 0 ? 0 : fmin(fmax(4 * fabs(value), 1), 127);
            assert_near(steps[bit], copysign(size, value), 0.5001);
        }
    }
}

static void probabilities_are_added_for_the_bits_that_count(void **state)
{
    const struct pcm_kernels *kernels = pcm_kernels_for(level_under_test(state));
    for (uint64_t seed = 0; seed < 10000; seed++) {
        float soft[SEGMENT_BITS];
        draw_soft_bits(&seed, soft);
        const int count = (int)draw(&seed, 1, SEGMENT_BITS + 1);
        struct probability_sums sums = {.last_probability = 0.25f};
        kernels->add_probabilities(soft, count, 0.5f, &sums);
        kernels->add_probabilities(soft, 0, 0.5f, &sums);

        double before = 0.25;
        for (int bit = 0; bit < count; bit++) {
            const double probability = 1 / (1 + exp(fmin(fabs((double)soft[bit]) / 2, 32)));
            assert_near(sums.wrong[bit], probability, 0.004 * probability);
            assert_near(sums.wrong_alone[bit],
                        fabs(probability - before) + 2 * pow(fmin(probability, before), 2),
                        0.01 * fmax(probability, before));
            before = probability;
        }
        assert_near(sums.last_probability, before, 0.004 * before);
        for (int bit = count; bit < SEGMENT_BITS; bit++)
            assert_near(sums.wrong[bit] + sums.wrong_alone[bit], 0, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(a_soft_value_of_zero_has_neither_sign),
        AT_EACH_SIMD_LEVEL(quantising_rounds_saturates_and_keeps_the_sign),
        AT_EACH_SIMD_LEVEL(probabilities_are_added_for_the_bits_that_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
