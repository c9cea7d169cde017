// The kernels on a segment's margins, each against its definition in double precision.
#include "dsp/pcm/kernels.h"
#include "tests/support/check.h"

static void draw_margins(uint64_t *seed, float soft[SEGMENT_BITS])
{
    for (int bit = 0; bit < SEGMENT_BITS; bit++)
        soft[bit] = (float)(draw(seed, -1, 1) * exp(draw(seed, -6, 5)));
    soft[*seed % SEGMENT_BITS] = 0;
    soft[*seed % 7] = -1e30f;
}

static void a_margin_of_zero_has_neither_sign(void **state)
{
    const struct pcm_kernels *kernels = pcm_kernels_for(level_under_test(state));
    for (uint64_t seed = 0; seed < 10000; seed++) {
        float soft[SEGMENT_BITS];
        draw_margins(&seed, soft);
        soft[seed % 11] = -0.0f;
        const struct margin_signs signs = kernels->signs(soft);
        for (int bit = 0; bit < SEGMENT_BITS; bit++) {
            assert_int_equal(signs.positive >> (SEGMENT_BITS - 1 - bit) & 1, soft[bit] > 0);
            assert_int_equal(signs.negative >> (SEGMENT_BITS - 1 - bit) & 1, soft[bit] < 0);
        }
    }
}

static void soften_rounds_saturates_and_keeps_the_sign(void **state)
{
    const struct pcm_kernels *kernels = pcm_kernels_for(level_under_test(state));
    for (uint64_t seed = 0; seed < 10000; seed++) {
        float soft[SEGMENT_BITS];
        int8_t steps[SEGMENT_BITS];
        draw_margins(&seed, soft);
        kernels->soften(soft, 4, 1, steps);
        for (int bit = 0; bit < SEGMENT_BITS; bit++) {
            const double margin = (double)soft[bit];
            const double size = margin == 0 ? 0 : fmin(fmax(4 * fabs(margin), 1), 127);
            assert_near(steps[bit], copysign(size, margin), 0.5001);
        }
    }
}

static void chances_are_added_for_the_bits_that_count(void **state)
{
    const struct pcm_kernels *kernels = pcm_kernels_for(level_under_test(state));
    for (uint64_t seed = 0; seed < 10000; seed++) {
        float soft[SEGMENT_BITS];
        draw_margins(&seed, soft);
        const int count = (int)draw(&seed, 1, SEGMENT_BITS + 1);
        struct chance_sums sums = {.last_chance = 0.25f};
        kernels->add_chances(soft, count, 0.5f, &sums);
        kernels->add_chances(soft, 0, 0.5f, &sums);

        double before = 0.25;
        for (int bit = 0; bit < count; bit++) {
            const double chance = 1 / (1 + exp(fmin(fabs((double)soft[bit]) / 2, 32)));
            assert_near(sums.wrong[bit], chance, 0.004 * chance);
            assert_near(sums.wrong_alone[bit],
                        fabs(chance - before) + 2 * pow(fmin(chance, before), 2),
                        0.01 * fmax(chance, before));
            before = chance;
        }
        assert_near(sums.last_chance, before, 0.004 * before);
        for (int bit = count; bit < SEGMENT_BITS; bit++)
            assert_near(sums.wrong[bit] + sums.wrong_alone[bit], 0, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(a_margin_of_zero_has_neither_sign),
        AT_EACH_SIMD_LEVEL(soften_rounds_saturates_and_keeps_the_sign),
        AT_EACH_SIMD_LEVEL(chances_are_added_for_the_bits_that_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
