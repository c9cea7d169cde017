// When `pcmfm demod` leaves the GPU closed.
#include "tests/support/check.h"

#include "daemon/pcmfm/demod/backend_choice.h"

static struct settings *links(size_t count, double bit_rate_hz)
{
    static struct settings settings;
    settings = (struct settings){.input = {.format = IQ_CI16, .sample_rate_hz = 56e6},
                                 .channel_count = count};
    for (size_t index = 0; index < count; index++)
        settings.channels[index] = (struct channel_config){
            .signal = {.bit_rate_hz = bit_rate_hz},
            .resampler = CHOICE_AUTO,
            .detector = {.detection = {DETECTOR_MSD, WINDOW_AUTO}, .simd = SIMD_AVX512}};
    return &settings;
}

static struct capture_size lasting(double seconds)
{
    return (struct capture_size){.samples = (uint64_t)(56e6 * seconds)};
}

static void a_short_file_or_many_cores_favour_the_cpu(void **state)
{
    (void)state;
    assert_true(cpu_is_faster(links(1, 2e6), lasting(0.5), 1));
    assert_false(cpu_is_faster(links(1, 2e6), lasting(8), 1));
    assert_true(cpu_is_faster(links(1, 2e6), lasting(8), 16));
    assert_false(cpu_is_faster(links(1, 2e6), lasting(600), 16));
}

static void more_work_favours_the_gpu(void **state)
{
    (void)state;
    assert_false(cpu_is_faster(links(12, 2e6), lasting(8), 16));
    struct settings *settings = links(1, 2e6);
    assert_true(cpu_is_faster(settings, lasting(6), 8));
    settings->channels->equalizes = true;
    assert_false(cpu_is_faster(settings, lasting(6), 8));
    settings = links(1, 2e6);
    settings->channels->detector.detection.window_bits = 11;
    assert_false(cpu_is_faster(settings, lasting(6), 8));
}

static void narrow_links_count_as_behind_a_channelizer(void **state)
{
    (void)state;
    assert_true(cpu_is_faster(links(32, 50e3), lasting(3), 16));
}

static void what_cannot_be_cut_into_chunks_has_one_core(void **state)
{
    (void)state;
    struct capture_size broken = lasting(8);
    broken.has_breaks = true;
    assert_false(cpu_is_faster(links(1, 2e6), broken, 16));
    assert_false(cpu_is_faster(links(1, 2e6), (struct capture_size){0}, 16));
}

static void a_gpu_that_is_opened_anyway_takes_the_other_channels(void **state)
{
    (void)state;
    struct settings *settings = links(2, 2e6);
    settings->channels->detector.backend = BACKEND_CUDA;
    assert_false(cpu_is_faster(settings, lasting(0.5), 16));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_file_or_many_cores_favour_the_cpu),
        cmocka_unit_test(more_work_favours_the_gpu),
        cmocka_unit_test(narrow_links_count_as_behind_a_channelizer),
        cmocka_unit_test(what_cannot_be_cut_into_chunks_has_one_core),
        cmocka_unit_test(a_gpu_that_is_opened_anyway_takes_the_other_channels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
