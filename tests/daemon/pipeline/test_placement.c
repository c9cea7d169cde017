// Resolving the keys to a placement, and grouping the channels that share a receiver.
#include "tests/support/check.h"

#include "daemon/pipeline/placement.h"

static struct channel_config channel(int resampler, enum backend_kind backend, int device)
{
    return (struct channel_config){.resampler = resampler,
                                   .detector = {.backend = backend, .device = device}};
}

static void only_fused_channels_on_one_gpu_share_a_receiver(void **state)
{
    (void)state;
    const struct channel_config channels[] = {
        channel(RESAMPLER_LIQUID, BACKEND_CUDA, 0), channel(RESAMPLER_FUSED, BACKEND_CUDA, 0),
        channel(RESAMPLER_FUSED, BACKEND_CPU, 0),   channel(RESAMPLER_FUSED, BACKEND_AUTO, 1),
        channel(CHOICE_AUTO, BACKEND_AUTO, 0),      channel(RESAMPLER_FUSED, BACKEND_CPU, 0),
        channel(RESAMPLER_LIQUID, BACKEND_AUTO, 1), channel(RESAMPLER_FUSED, BACKEND_CUDA, 1),
    };
    const struct channel_group expected[] = {
        {PLACEMENT_GPU_DETECTOR, 0, 1, {0}}, {PLACEMENT_WHOLE_GPU, 0, 2, {1, 4}},
        {PLACEMENT_HOST, 0, 1, {2}},         {PLACEMENT_WHOLE_GPU, 1, 2, {3, 7}},
        {PLACEMENT_HOST, 0, 1, {5}},         {PLACEMENT_GPU_DETECTOR, 1, 1, {6}},
    };
    struct channel_group groups[MAX_CHANNELS];
    assert_int_equal(place_channels(channels, COUNT_OF(channels), false, groups),
                     COUNT_OF(expected));
    for (size_t index = 0; index < COUNT_OF(expected); index++) {
        assert_int_equal(groups[index].placement, expected[index].placement);
        assert_int_equal(groups[index].device_index, expected[index].device_index);
        assert_int_equal(groups[index].count, expected[index].count);
        assert_memory_equal(groups[index].members, expected[index].members,
                            expected[index].count * sizeof(size_t));
    }
}

static void the_most_channels_fit_together_and_apart(void **state)
{
    (void)state;
    for (int apart = 0; apart <= 1; apart++) {
        struct channel_config channels[MAX_CHANNELS];
        for (int index = 0; index < MAX_CHANNELS; index++)
            channels[index] = channel(RESAMPLER_FUSED, BACKEND_AUTO, apart * index);
        struct channel_group groups[MAX_CHANNELS];
        assert_int_equal(place_channels(channels, MAX_CHANNELS, false, groups),
                         apart ? MAX_CHANNELS : 1);
        assert_int_equal(groups[0].count, apart ? 1 : MAX_CHANNELS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_fused_channels_on_one_gpu_share_a_receiver),
        cmocka_unit_test(the_most_channels_fit_together_and_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
