// The AFC, through the front end: it finds a signal anywhere in its range, says where that was, and
// is left as it had been by a flush.
#include "dsp/frontend/afc_core.h"
#include "dsp/frontend/front_end.h"
#include "tests/support/check.h"
#include "tests/support/link.h"

#define RANGE_BIT_RATES 5.0

enum {
    BITS = 2048,
};

struct trial {
    struct test_signal signal;
    struct front_end *front_end;
    struct stage stage;
    size_t written, segments;
    struct segment_samples last_segment;
    float last_offset_bit_rates;
};

static struct trial start(double carrier_bit_rates, bool swap_iq)
{
    struct generator_settings link = usual_link(12);
    link.frequency_offset_hz = carrier_bit_rates * link.bit_rate_hz;
    const struct front_end_settings settings = {.format = link.format,
                                                .swap_iq = swap_iq,
                                                .samples_per_bit =
                                                    link.sample_rate_hz / link.bit_rate_hz,
                                                .passband_bit_rates = 1.1,
                                                .afc_range_bit_rates = RANGE_BIT_RATES,
                                                .mod_index = link.mod_index};
    struct error error;
    struct front_end *front_end = must_have(
        front_end_create(&settings, frontend_kernels_for(simd_best_level()), &error), &error);
    return (struct trial){.signal = test_signal_make(link, BITS),
                          .front_end = front_end,
                          .stage = front_end_stage(front_end)};
}

static void run_until(struct trial *trial, size_t end_sample)
{
    double energy = 0;
    while (trial->written < end_sample) {
        trial->written +=
            front_end_write(trial->front_end, test_signal_at(&trial->signal, trial->written),
                            end_sample - trial->written, &energy);
        const struct segment_samples *segment;
        for (float offset; (segment = front_end_next(trial->front_end, &offset));) {
            trial->last_segment = *segment;
            trial->last_offset_bit_rates = offset;
            trial->segments++;
        }
    }
}

static void end(struct trial *trial)
{
    trial->stage.destroy(trial->stage.self);
    test_signal_free(&trial->signal);
}

// Swapping I and Q mirrors the signal.
static void it_finds_the_carrier_anywhere_in_its_range(void **state)
{
    (void)state;
    const double carriers[] = {-RANGE_BIT_RATES, -1.3, 0, 2.71, RANGE_BIT_RATES};
    for (size_t i = 0; i < 2 * COUNT_OF(carriers); i++) {
        const bool swap_iq = i % 2;
        struct trial trial = start(carriers[i / 2], swap_iq);
        run_until(&trial, trial.signal.sample_count);
        assert_in_range(trial.segments, 1, BITS / SEGMENT_BITS);
        assert_near(trial.last_offset_bit_rates, swap_iq ? -carriers[i / 2] : carriers[i / 2], 0.2);
        end(&trial);
    }
}

static void silence_between_a_save_and_a_restore_leaves_no_trace(void **state)
{
    (void)state;
    struct trial unbroken = start(2.71, false);
    run_until(&unbroken, unbroken.signal.sample_count);

    struct trial flushed = start(2.71, false);
    run_until(&flushed, flushed.signal.sample_count / 2 + 1);
    flushed.stage.save(flushed.stage.self);
    for (size_t segments = 0; segments < BITS / SEGMENT_BITS;) {
        front_end_write_silence(flushed.front_end);
        for (float offset; front_end_next(flushed.front_end, &offset);)
            segments++;
    }
    flushed.stage.restore(flushed.stage.self);
    run_until(&flushed, flushed.signal.sample_count);

    assert_int_equal(flushed.segments, unbroken.segments);
    assert_near(flushed.last_offset_bit_rates, unbroken.last_offset_bit_rates, 0);
    assert_memory_equal(&flushed.last_segment, &unbroken.last_segment, sizeof flushed.last_segment);
    end(&unbroken);
    end(&flushed);
}

static void the_offset_ignores_small_errors_follows_larger_ones_and_jumps(void **state)
{
    (void)state;
    assert_near(afc_track(0, 0.1f, true), 0.1, 1e-6);
    assert_near(afc_track(1, 1.1f, false), 1, 0);
    assert_near(afc_track(1, 0.61f, false), 0.99, 1e-6);
    assert_near(afc_track(1, 1.5f, false), 1.5, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_the_carrier_anywhere_in_its_range),
        cmocka_unit_test(silence_between_a_save_and_a_restore_leaves_no_trace),
        cmocka_unit_test(the_offset_ignores_small_errors_follows_larger_ones_and_jumps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
