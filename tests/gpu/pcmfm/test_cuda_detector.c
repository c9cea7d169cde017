// The CUDA back end, against the direct methods and against the plain C back end.
#include "dsp/pcmfm/cpu_detector.h"
#include "gpu/pcmfm/cuda_detector.h"
#include "tests/support/comparisons.h"
#include "tests/support/direct_msd.h"
#include "tests/support/gpu_check.h"
#include "tests/support/link.h"

static struct detector *create_or_skip(enum premod premod)
{
    struct error error;
    return must_have(cuda_detector_create(premod, gpu_or_skip(), &error), &error);
}

static void factored_msd_is_the_direct_correlation(void **state)
{
    (void)state;
    for (int bits = 1; bits <= MSD_MAX_WINDOW_BITS; bits = next_window(bits)) {
        const enum premod premod = (enum premod)(bits / 2 % 4);
        struct detector *detector = create_or_skip(premod);
        assert_near(worst_difference_from_direct_msd(detector, premod, bits), 0,
                    half_precision_tolerance(bits));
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

// The lengths lie either side of MSD's strip and block, and of the trellis's tile.
static void blocks_of_awkward_lengths_match_plain_c(void **state)
{
    (void)state;
    struct detector *cuda = create_or_skip(PREMOD_BESSEL6);
    const int windows[] = {ANY_WINDOW, WINDOW_OF_TRELLIS, 1, 3, 5, 7, 9, 11};
    const size_t lengths[] = {1, 2, 7, 8, 9, 16, 17, 33, 251, cuda->capacity_segments};
    for (size_t window = 0; window < COUNT_OF(windows); window++)
        for (size_t length = 0; length < COUNT_OF(lengths); length++)
            assert_near(share_unlike_plain_segments(cuda, lengths[length], windows[window]), 0,
                        windows[window] > 0 ? 0 : TRELLIS_SHARE_LOST_TO_TIES);
    cuda->destroy(cuda);
}

static void copy_segments(struct detector_slot to, struct detector_slot from, size_t first,
                          size_t segments)
{
    memcpy(to.samples, from.samples + first,
           (segments + DETECTOR_CONTEXT_SEGMENTS) * sizeof *to.samples);
    memcpy(to.params, from.params + first,
           (segments + DETECTOR_CONTEXT_SEGMENTS) * sizeof *to.params);
}

// The pieces also differ in their longest window, and so in the kernel that they get.
static void soft_bits_do_not_depend_on_where_blocks_are_cut(void **state)
{
    (void)state;
    struct detector *cuda = create_or_skip(PREMOD_BESSEL6);
    const struct detector_slot whole = cuda->slots[0];
    const size_t segments = 300;
    fill_with_random_params(whole, segments, ANY_WINDOW);
    whole.params[100].window_bits = 5;
    whole.params[200].window_bits = MSD_MAX_WINDOW_BITS;
    run_block(cuda, 0, segments);
    for (size_t first = 0, piece = 0; first < segments; piece++) {
        const size_t length = fewer(piece % 8 == 7 ? 19 : 1 + piece % 3, segments - first);
        copy_segments(cuda->slots[1], whole, first, length);
        run_block(cuda, 1, length);
        assert_memory_equal(cuda->slots[1].soft, whole.soft + first * SEGMENT_BITS,
                            length * SEGMENT_BITS * sizeof(float));
        first += length;
    }
    cuda->destroy(cuda);
}

// Steps every 45 bits, so at any place in a segment.
static float level_of_bit(size_t bit)
{
    static const float levels[] = {1, 1e-15f, 1e15f, 0, 1e-15f, 0, 1e15f, 1e12f, 1e-3f, 1e-2f, 30};
    return levels[bit / 45 % COUNT_OF(levels)];
}

// Runs a block of such steps through both back ends, and gives the share of soft bits that differ
// by more than `tolerance` times the highest level within `reach_bits`.
static double share_unlike_at_steps(struct detector *cuda, int window_bits, size_t reach_bits,
                                    double tolerance)
{
    struct error error;
    struct detector *plain = cpu_detector_create(PREMOD_BESSEL6, SIMD_PLAIN, &error);
    const struct detector_slot block = cuda->slots[0];
    const size_t segments = 64;
    fill_block(block, segments, (struct detector_params){{0.1f, 0.7f}, window_bits, 10}, 1);
    for (size_t bit = 0; bit < (segments + DETECTOR_CONTEXT_SEGMENTS) * SEGMENT_BITS; bit++) {
        for (int i = 0; i < SAMPLES_PER_BIT; i++) {
            block.samples[bit / SEGMENT_BITS].re[i][bit % SEGMENT_BITS] *= level_of_bit(bit);
            block.samples[bit / SEGMENT_BITS].im[i][bit % SEGMENT_BITS] *= level_of_bit(bit);
        }
    }
    run_block(cuda, 0, segments);

    double unlike = 0;
    for (size_t bit = 0; bit < segments * SEGMENT_BITS; bit++) {
        if (bit % SEGMENT_BITS == 0) {
            copy_segments(plain->slots[0], block, bit / SEGMENT_BITS, 1);
            run_block(plain, 0, 1);
        }
        float level = 0;
        for (size_t near = 0; near <= 2 * reach_bits; near++)
            if (SEGMENT_BITS + bit + near >= reach_bits)
                level = larger(level, level_of_bit(SEGMENT_BITS + bit + near - reach_bits));
        unlike += !(fabs((double)(block.soft[bit] - plain->slots[0].soft[bit % SEGMENT_BITS])) <=
                    tolerance * (double)level);
    }
    plain->destroy(plain);
    return unlike / (double)(segments * SEGMENT_BITS);
}

// A soft bit is held to its own window's level, however loud the rest of its segment. Silence gives
// 0.
static void soft_bits_are_as_good_at_any_level(void **state)
{
    (void)state;
    struct detector *cuda = create_or_skip(PREMOD_BESSEL6);
    for (int bits = 1; bits <= MSD_MAX_WINDOW_BITS; bits = next_window(bits))
        assert_near(
            share_unlike_at_steps(cuda, bits, (size_t)bits / 2, half_precision_tolerance(bits)), 0,
            0);
    assert_near(
        share_unlike_at_steps(cuda, WINDOW_OF_TRELLIS, (size_t)2 * SEGMENT_BITS, TRELLIS_TOLERANCE),
        0, TRELLIS_SHARE_LOST_TO_TIES);
    cuda->destroy(cuda);
}

// Long enough for both slots to be in flight, and each to be used again.
static void the_receiver_decides_alike_on_both_back_ends(void **state)
{
    (void)state;
    struct detector *cuda = create_or_skip(PREMOD_BESSEL6);
    struct test_signal signal =
        test_signal_make(usual_link(5), 5 * cuda->capacity_segments * SEGMENT_BITS + 77);
    struct receiver_settings settings = settings_to_receive(&signal, 2e6);
    for (enum detector_kind kind = DETECTOR_MSD; kind <= DETECTOR_TRELLIS; kind++) {
        settings.detection.kind = kind;
        struct reception on_gpu = receive_whole(&signal, &settings, cuda);
        struct reception on_cpu = receive_whole(&signal, &settings, NULL);
        assert_int_equal(on_gpu.count, signal.bit_count);
        assert_int_equal(on_cpu.count, signal.bit_count);
        // The receiver's soft bits are in units of a bit's correlation.
        const double tolerance = kind == DETECTOR_MSD
                                     ? half_precision_tolerance(USUAL_WINDOW_BITS) / SAMPLES_PER_BIT
                                     : 2e-4;
        double unlike = 0;
        for (size_t bit = 0; bit < signal.bit_count; bit++)
            unlike += !(fabs((double)(on_gpu.soft[bit] - on_cpu.soft[bit])) < tolerance);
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
        cmocka_unit_test(soft_bits_do_not_depend_on_where_blocks_are_cut),
        cmocka_unit_test(soft_bits_are_as_good_at_any_level),
        cmocka_unit_test(the_receiver_decides_alike_on_both_back_ends),
        cmocka_unit_test(a_missing_gpu_is_an_error_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
