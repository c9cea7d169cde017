// The CUDA back end, against the direct methods and against the plain C back end.
#include "gpu/cuda_detector.h"
#include "tests/support/check.h"
#include "tests/support/comparisons.h"
#include "tests/support/link.h"

static struct detector *create_or_skip(enum premod premod)
{
    struct cuda_device device;
    struct error error;
    if (!cuda_find_device(0, &device, &error)) {
        print_message("skipped: %s\n", error.text);
        skip();
    }
    struct detector *detector = cuda_detector_create(premod, 0, &error);
    if (!detector)
        fail_msg("%s", error.text);
    return detector;
}

static void factored_msd_is_the_direct_correlation(void **state)
{
    (void)state;
    for (int bits = 1; bits <= MSD_MAX_WINDOW_BITS; bits += 2) {
        const enum premod premod = (enum premod)(bits / 2 % 4);
        struct detector *detector = create_or_skip(premod);
        assert_near(worst_difference_from_direct_msd(detector, premod, bits), 0,
                    DIRECT_MSD_TOLERANCE);
        detector->destroy(detector);
    }
}

static void the_trellis_is_the_direct_search(void **state)
{
    (void)state;
    struct detector *cuda = create_or_skip(PREMOD_BESSEL4);
    assert_near(share_unlike_direct_trellis(cuda, PREMOD_BESSEL4), 0, TRELLIS_SHARE_LOST_TO_TIES);
    cuda->destroy(cuda);
}

// The lengths lie either side of the kernels' tile.
static void blocks_of_awkward_lengths_match_plain_c(void **state)
{
    (void)state;
    struct detector *cuda = create_or_skip(PREMOD_BESSEL6);
    const int windows[] = {ANY_WINDOW, WINDOW_OF_TRELLIS, 1, 3, 5, 7, 9, 11};
    const size_t lengths[] = {1, 7, 8, 9, 251, cuda->capacity_cells};
    for (size_t window = 0; window < COUNT_OF(windows); window++)
        for (size_t length = 0; length < COUNT_OF(lengths); length++)
            assert_near(share_unlike_plain_cells(cuda, lengths[length], windows[window]), 0,
                        windows[window] > 0 ? 0 : TRELLIS_SHARE_LOST_TO_TIES);
    cuda->destroy(cuda);
}

// Long enough for both slots to be in flight, and each to be used again.
static void the_receiver_decides_alike_on_both_back_ends(void **state)
{
    (void)state;
    struct detector *cuda = create_or_skip(PREMOD_BESSEL6);
    struct test_signal signal =
        test_signal_make(usual_link(5), 5 * cuda->capacity_cells * CELL_BITS + 77);
    struct receiver_settings settings = settings_to_receive(&signal, 2e6);
    for (enum detector_kind kind = DETECTOR_MSD; kind <= DETECTOR_TRELLIS; kind++) {
        settings.detection.kind = kind;
        struct reception on_gpu = receive_whole(&signal, &settings, cuda);
        struct reception on_cpu = receive_whole(&signal, &settings, NULL);
        assert_int_equal(on_gpu.count, signal.bit_count);
        assert_int_equal(on_cpu.count, signal.bit_count);
        double unlike = 0;
        for (size_t bit = 0; bit < signal.bit_count; bit++)
            unlike += !(fabsf(on_gpu.margins[bit] - on_cpu.margins[bit]) <
                        (kind == DETECTOR_MSD ? 2e-5f : 2e-4f));
        assert_near(unlike / (double)signal.bit_count, 0,
                    kind == DETECTOR_MSD ? 0 : TRELLIS_SHARE_LOST_TO_TIES);
        reception_free(&on_gpu);
        reception_free(&on_cpu);
    }
    test_signal_free(&signal);
    cuda->destroy(cuda);
}

static void a_missing_gpu_is_an_error_with_a_reason(void **state)
{
    (void)state;
    struct error error = {""};
    assert_null(cuda_detector_create(PREMOD_BESSEL6, 1000, &error));
    assert_true(strstr(error.text, "GPU") || strstr(error.text, "driver") ||
                strstr(error.text, "without CUDA"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(factored_msd_is_the_direct_correlation),
        cmocka_unit_test(the_trellis_is_the_direct_search),
        cmocka_unit_test(blocks_of_awkward_lengths_match_plain_c),
        cmocka_unit_test(the_receiver_decides_alike_on_both_back_ends),
        cmocka_unit_test(a_missing_gpu_is_an_error_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
