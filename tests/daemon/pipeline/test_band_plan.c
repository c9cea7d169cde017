// Which channels share a channelizer.
#include "tests/support/check.h"

#include "daemon/pipeline/band_plan.h"

static struct receiver_settings link_at(double bit_rate_hz)
{
    return (struct receiver_settings){.sample_rate_hz = 56e6,
                                      .bit_rate_hz = bit_rate_hz,
                                      .search_range_hz = bit_rate_hz / 2,
                                      .detection = {DETECTOR_MSD, WINDOW_AUTO},
                                      .simd = SIMD_AVX512};
}

static void fill(struct receiver_settings *channels, double bit_rate_hz)
{
    for (size_t index = 0; index < MAX_CHANNELS; index++)
        channels[index] = link_at(bit_rate_hz);
}

static void few_or_wide_channels_stay_alone(void **state)
{
    (void)state;
    struct receiver_settings channels[MAX_CHANNELS];
    fill(channels, 50e3);
    assert_int_equal(band_plan_make(channels, 2).most_decimation, 0);
    fill(channels, 2e6);
    assert_int_equal(band_plan_make(channels, MAX_CHANNELS).most_decimation, 0);
}

static void each_is_decimated_as_far_as_its_search_and_its_index_allow(void **state)
{
    (void)state;
    struct receiver_settings channels[MAX_CHANNELS];
    fill(channels, 50e3);
    channels[0] = link_at(5e6);
    channels[1].search_range_hz = 1e6;
    channels[2] = link_at(100e3);
    channels[3] = link_at(100e3);
    channels[3].mod_index_is_known = true;
    channels[3].mod_index = 0.7;
    const size_t expected[] = {0, 8, 16, 32, 32};
    assert_memory_equal(band_plan_make(channels, 32).decimations, expected, sizeof expected);
}

static void a_block_lasts_no_more_than_10_ms(void **state)
{
    (void)state;
    struct receiver_settings channels[MAX_CHANNELS];
    fill(channels, 50);
    for (size_t index = 0; index < MAX_CHANNELS; index++)
        channels[index].sample_rate_hz = 120e3;
    assert_int_equal(band_plan_make(channels, MAX_CHANNELS).most_decimation, 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_or_wide_channels_stay_alone),
        cmocka_unit_test(each_is_decimated_as_far_as_its_search_and_its_index_allow),
        cmocka_unit_test(a_block_lasts_no_more_than_10_ms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
