// Which segments a stage measures while it skips the rest.
#include "dsp/pcmfm/subsampling.h"
#include "tests/support/check.h"

enum {
    GROUPS = 4096
};

static void one_item_in_each_group_is_picked_at_no_fixed_place(void **state)
{
    (void)state;
    for (unsigned one_in = 1; one_in <= 8; one_in *= 2) {
        unsigned picks_at[8] = {0};
        for (int64_t first = 0; first < (int64_t)GROUPS * one_in; first += one_in) {
            unsigned picks = 0;
            for (unsigned place = 0; place < one_in; place++) {
                const bool is_picked = subsampling_picks(SUBSAMPLED_TIMING, first + place, one_in);
                picks += is_picked;
                picks_at[place] += is_picked;
            }
            assert_int_equal(picks, 1);
        }
        for (unsigned place = 0; place < one_in; place++)
            assert_near((double)(picks_at[place] * one_in) / GROUPS, 1, 0.2);
    }
}

static void stages_pick_for_themselves(void **state)
{
    (void)state;
    unsigned shared = 0;
    for (int64_t item = 0; item < (int64_t)GROUPS * 4; item++)
        shared += subsampling_picks(SUBSAMPLED_TIMING, item, 4) &&
                  subsampling_picks(SUBSAMPLED_FINE_PASSES, item, 4);
    assert_near((double)shared / GROUPS, 0.25, 0.05);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_item_in_each_group_is_picked_at_no_fixed_place),
        cmocka_unit_test(stages_pick_for_themselves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
