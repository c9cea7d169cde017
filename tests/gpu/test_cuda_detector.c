// The CUDA back end, against the direct correlation and against the plain C back end.
#include "dsp/cpu_detector.h"
#include "gpu/cuda_detector.h"
#include "tests/support/check.h"
#include "tests/support/direct_msd.h"
#include "tests/support/link.h"

static struct detector *create_or_skip(const struct detector_settings *settings)
{
    struct cuda_device device;
    struct error error;
    if (!cuda_find_device(0, &device, &error)) {
        print_message("skipped: %s\n", error.text);
        skip();
    }
    struct detector *detector = cuda_detector_create(settings, 0, &error);
    if (!detector)
        fail_msg("%s", error.text);
    return detector;
}

static void run_block(struct detector *detector, int slot, size_t cells)
{
    struct error error;
    if (!detector->submit(detector, slot, cells, &error) ||
        !detector->collect(detector, slot, &error))
        fail_msg("%s", error.text);
}

static void factored_msd_is_the_direct_correlation(void **state)
{
    (void)state;
    for (int bits = MSD_MIN_WINDOW_BITS; bits <= MSD_MAX_WINDOW_BITS; bits += 2) {
        const struct detector_settings settings = {(enum premod)(bits / 2 % 4), bits};
        struct detector *detector = create_or_skip(&settings);
        assert_near(worst_difference_from_direct_msd(detector, &settings), 0, DIRECT_MSD_TOLERANCE);
        detector->destroy(detector);
    }
}

static void assert_block_matches(const struct detector_slot *block, size_t cells,
                                 struct detector *plain)
{
    for (size_t cell = 0; cell < cells; cell++) {
        const size_t with_context = 1 + DETECTOR_CONTEXT_CELLS;
        memcpy(plain->slots[0].samples, &block->samples[cell],
               with_context * sizeof *block->samples);
        memcpy(plain->slots[0].tunings, &block->tunings[cell],
               with_context * sizeof *block->tunings);
        run_block(plain, 0, 1);
        for (size_t bit = 0; bit < CELL_BITS; bit++)
            assert_near(block->margins[cell * CELL_BITS + bit], plain->slots[0].margins[bit],
                        DIRECT_MSD_TOLERANCE);
    }
}

// The lengths lie either side of the kernel's tile, and every cell has its own tuning.
static void blocks_of_awkward_lengths_match_plain_c(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int bits = MSD_MIN_WINDOW_BITS; bits <= MSD_MAX_WINDOW_BITS; bits += 2) {
        const struct detector_settings settings = {PREMOD_BESSEL6, bits};
        struct error error;
        struct detector *cuda = create_or_skip(&settings);
        struct detector *plain = cpu_detector_create(&settings, SIMD_PLAIN, &error);
        const size_t lengths[] = {1, 7, 8, 9, 251, cuda->capacity_cells};
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            const int slot = (int)i % DETECTOR_SLOTS;
            const struct detector_slot *block = &cuda->slots[slot];
            fill_block(*block, lengths[i], (struct tuning){0, 0.7f}, (unsigned)seed);
            for (size_t cell = 0; cell < lengths[i] + DETECTOR_CONTEXT_CELLS; cell++)
                block->tunings[cell] =
                    (struct tuning){(float)draw(&seed, -0.5, 0.5), (float)draw(&seed, 0.4, 1.1)};
            memset(block->margins, 0xFF, lengths[i] * CELL_BITS * sizeof(float)); // NaN
            run_block(cuda, slot, lengths[i]);
            assert_block_matches(block, lengths[i], plain);
        }
        plain->destroy(plain);
        cuda->destroy(cuda);
    }
}

// Long enough for both slots to be in flight, and each to be used again.
static void the_receiver_decides_alike_on_both_back_ends(void **state)
{
    (void)state;
    struct detector *cuda = create_or_skip(&(struct detector_settings){PREMOD_BESSEL6, 7});
    struct test_signal signal =
        test_signal_make(usual_link(5), 5 * cuda->capacity_cells * CELL_BITS + 77);
    const struct receiver_settings settings = settings_to_receive(&signal, 2e6);
    struct reception on_gpu = receive_whole(&signal, &settings, cuda);
    struct reception on_cpu = receive_whole(&signal, &settings, NULL);

    assert_int_equal(on_gpu.count, signal.bit_count);
    assert_int_equal(on_cpu.count, signal.bit_count);
    for (size_t bit = 0; bit < signal.bit_count; bit++)
        assert_near(on_gpu.margins[bit], on_cpu.margins[bit], 2e-5);
    reception_free(&on_gpu);
    reception_free(&on_cpu);
    test_signal_free(&signal);
    cuda->destroy(cuda);
}

static void a_missing_gpu_is_an_error_with_a_reason(void **state)
{
    (void)state;
    struct error error = {""};
    assert_null(cuda_detector_create(&(struct detector_settings){PREMOD_BESSEL6, 7}, 1000, &error));
    assert_true(strstr(error.text, "GPU") || strstr(error.text, "driver") ||
                strstr(error.text, "without CUDA"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(factored_msd_is_the_direct_correlation),
        cmocka_unit_test(blocks_of_awkward_lengths_match_plain_c),
        cmocka_unit_test(the_receiver_decides_alike_on_both_back_ends),
        cmocka_unit_test(a_missing_gpu_is_an_error_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
