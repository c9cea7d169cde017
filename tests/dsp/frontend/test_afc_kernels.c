// The AFC's kernels against the scalar definitions in afc_core.h.
#include "dsp/frontend/afc_core.h"
#include "dsp/frontend/kernels.h"
#include "tests/support/check.h"

enum {
    MOST_CARRIERS = 45,
    WEIGHTS = 21,
    ROOM = MOST_CARRIERS + WEIGHTS + 2 * AFC_SPUR_BINS + WIDEST_LANES,
};

static void scores_are_weighted_sums_of_the_levels(void **state)
{
    const struct frontend_kernels *kernels = frontend_kernels_for(level_under_test(state));
    uint64_t seed = 1;
    for (size_t carriers = 1; carriers <= MOST_CARRIERS; carriers += 4) {
        struct afc_design design = {.carriers = carriers,
                                    .weight_count = WEIGHTS,
                                    .bins = carriers + WEIGHTS - 1 + 2 * (size_t)AFC_SPUR_BINS};
        float powers[ROOM], levels[ROOM] = {0}, scores[ROOM];
        const double scale = pow(10, draw(&seed, -25, 25));
        for (size_t bin = 0; bin < ROOM; bin++)
            powers[bin] = (float)(scale * draw(&seed, 1, 2));
        for (size_t bin = 0; bin < WEIGHTS; bin++)
            design.weights[bin] = (float)draw(&seed, -0.3, 0.3);

        assert_false(kernels->score_carriers(&design, powers, levels, scores));
        for (size_t carrier = 0; carrier < carriers; carrier++) {
            double sum = 0;
            for (size_t bin = 0; bin < WEIGHTS; bin++)
                sum +=
                    (double)design.weights[bin] * (double)afc_level(powers, (int)(carrier + bin));
            assert_near(scores[carrier], sum, 1e-4);
        }
        // The first and the last bin that can hold a line.
        powers[carriers % 8 == 1 ? AFC_SPUR_BINS : design.bins - 1 - AFC_SPUR_BINS] *=
            3 * AFC_LINE_RATIO;
        assert_true(kernels->score_carriers(&design, powers, levels, scores));
    }
}

static void each_path_takes_its_best_transition(void **state)
{
    const struct frontend_kernels *kernels = frontend_kernels_for(level_under_test(state));
    uint64_t seed = 2;
    for (int count = 1; count <= MOST_CARRIERS; count++) {
        float padded[MOST_CARRIERS + 2], scores[MOST_CARRIERS], metrics[MOST_CARRIERS];
        int32_t moves[MOST_CARRIERS];
        float *before = padded + 1;
        before[-1] = before[count] = -INFINITY;
        for (int at = 0; at < count; at++) {
            before[at] = (float)draw(&seed, -3, 0) * AFC_JUMP_COST;
            scores[at] = (float)draw(&seed, -3, 10);
        }
        const int leader = kernels->extend_paths(before, 0.5f, scores, count, metrics, moves);
        assert_in_range(leader, 0, count - 1);
        for (int at = 0; at < count; at++) {
            const struct afc_transition best =
                afc_best_transition(before[at], before[at - 1], before[at + 1], 0.5f, scores[at]);
            assert_int_equal(moves[at], best.move);
            assert_near(metrics[at], best.metric, 1e-4);
            assert_true(metrics[at] <= metrics[leader]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(scores_are_weighted_sums_of_the_levels),
        AT_EACH_SIMD_LEVEL(each_path_takes_its_best_transition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
