// Bits come out within the bound, and the promises about the stream still hold.
#include <stdlib.h>

#include "dsp/receiver/look_ahead.h"
#include "dsp/receiver/wide_search.h"
#include "tests/support/rig.h"

enum {
    SLOW_BIT_RATE_HZ = 2000,
    BITS = 7000,
    BOUND_BITS = 1800,
    ACQUIRED_BITS = 1900, // by then, a clear signal's bits go early
    QUIET_BITS = 2500,
    GPU_BLOCK_SAMPLES = 1 << 15,
};

// The rig's samples are taken for those of a link of that rate.
static void open_bounded(struct rig *rig, double bit_rate_hz)
{
    struct error *error = &rig->error;
    struct receiver_settings *settings = &rig->settings;
    const double scale = bit_rate_hz / settings->bit_rate_hz;
    settings->sample_rate_hz *= scale;
    settings->bit_rate_hz *= scale;
    settings->frequency_offset_hz *= scale;
    settings->search_range_hz *= scale;
    settings->look_ahead_s = BOUND_BITS / bit_rate_hz;
    rig->reception = reception_make(rig->signal.bit_count + 100);
    struct bit_sink sink = reception_sink(&rig->reception);
    struct look_ahead *bound = must_have(look_ahead_create(1, error), error);
    struct wide_search *search = must_have(wide_search_create(1, rig->is_on_gpu, error), error);
    assert_true(look_ahead_add_channel(bound, &rig->settings, &sink, error));
    assert_true(wide_search_add_channel(search, &rig->settings, &sink, error));
    struct receiver *usual = rig_create_receiver(rig, sink, GPU_BLOCK_SAMPLES);
    rig->receiver = look_ahead_wrap(bound, wide_search_wrap(search, usual));
}

// The clock is far enough off that the nominal rate would miscount.
static struct generator_settings clear_link(double mod_index)
{
    struct generator_settings link = usual_link(15);
    link.mod_index = mod_index;
    link.bit_rate_hz = 1.004 * NOMINAL_BIT_RATE_HZ;
    return link;
}

static void replace_start(struct rig *rig, struct generator_settings link, size_t bits)
{
    struct test_signal other = test_signal_make(link, bits);
    memcpy(rig->signal.samples, other.samples, other.sample_count * iq_sample_bytes(link.format));
    test_signal_free(&other);
}

static void start_after_noise(struct rig *rig, void **state, double mod_index)
{
    struct generator_settings link = clear_link(mod_index);
    rig_prepare(rig, state, link, BITS);
    link.rms_level *= sqrt(28 / (28 + pow(10, link.ebn0_db / 10)));
    link.ebn0_db = NOISE_ALONE_DB;
    replace_start(rig, link, QUIET_BITS);
    open_bounded(rig, SLOW_BIT_RATE_HZ);
}

static double samples_per_bit(const struct rig *rig)
{
    return rig->signal.settings.sample_rate_hz / rig->signal.settings.bit_rate_hz;
}

static double held_bits(const struct rig *rig)
{
    return rig_bits_so_far(rig) - (double)rig->reception.count;
}

// The count runs free in noise, so it is taken from the end.
static size_t errors_from(const struct rig *rig, size_t first_bit)
{
    size_t errors = 0;
    for (size_t back = 2; back <= BITS - first_bit; back++)
        errors +=
            (rig->reception.soft[rig->reception.count - back] > 0) != rig->signal.bits[BITS - back];
    return errors;
}

// The bound holds in noise, and again once the signal is acquired.
static void receive_a_late_signal(struct rig *rig, void **state, double mod_index)
{
    start_after_noise(rig, state, mod_index);
    for (uint64_t seed = 1; rig_push(rig, exp(draw(&seed, 0, 9)));) {
        if (draw(&seed, 0, 1) < 0.1)
            assert_true(rig->receiver->drain(rig->receiver, &rig->error));
        const double bits = rig_bits_so_far(rig);
        if (bits < QUIET_BITS || bits > QUIET_BITS + ACQUIRED_BITS)
            assert_true(held_bits(rig) < BOUND_BITS + 20);
    }
    rig_flush(rig);
    assert_near(rig->reception.count, BITS, 20);
    assert_int_equal(errors_from(rig, QUIET_BITS + 2), 0);
    assert_near(rig->reception.locked_count, BITS - QUIET_BITS, 2 * SEGMENT_BITS);
}

static void bits_come_within_the_bound_however_the_input_is_cut(void **state)
{
    struct rig cut, whole;
    receive_a_late_signal(&cut, state, 0.7);
    start_after_noise(&whole, state, 0.7);
    rig_push(&whole, INFINITY);
    rig_flush(&whole);
    assert_int_equal(cut.reception.count, whole.reception.count);
    assert_memory_equal(cut.reception.soft, whole.reception.soft,
                        whole.reception.count * sizeof(float));
    rig_end(&whole);
    rig_end(&cut);
}

static void so_do_those_of_a_wide_signal(void **state)
{
    struct rig rig;
    receive_a_late_signal(&rig, state, 3.7);
    rig_end(&rig);
}

// The last bits were never sent early, so previews must have left no trace in them.
static void a_preview_is_wholly_taken_back(void **state)
{
    struct rig rig;
    rig_prepare(&rig, state, link_with_tones(1), 4000);
    rig.settings.equalizes = true;
    open_bounded(&rig, SLOW_BIT_RATE_HZ);
    rig_push(&rig, INFINITY);
    const size_t early_bits = rig.reception.count;
    assert_true(held_bits(&rig) < BOUND_BITS);
    rig_flush(&rig);
    rig_assert_as_if_unbroken(&rig, early_bits);
    assert_int_equal(count_errors(&rig.signal, &rig.reception, 2, early_bits), 0);
    rig_end(&rig);
}

static void the_count_is_kept_across_a_pause_and_a_loss(void **state)
{
    struct rig rig;
    rig_prepare(&rig, state, clear_link(0.7), BITS);
    open_bounded(&rig, SLOW_BIT_RATE_HZ);
    rig_push(&rig, 2600.3 * samples_per_bit(&rig));
    rig_flush(&rig);
    assert_near(held_bits(&rig), 0, 1);
    rig_push(&rig, 1400.1 * samples_per_bit(&rig));
    assert_true(held_bits(&rig) < BOUND_BITS);
    const size_t lost_samples = (size_t)(500 * samples_per_bit(&rig));
    assert_true(rig.receiver->lose(rig.receiver, lost_samples, &rig.error));
    rig.position += lost_samples;
    rig_push(&rig, INFINITY);
    assert_true(held_bits(&rig) < BOUND_BITS + 20);
    rig_flush(&rig);
    assert_int_equal(rig.reception.count, BITS);
    assert_int_equal(count_errors(&rig.signal, &rig.reception, 2, 3999), 0);
    assert_int_equal(count_errors(&rig.signal, &rig.reception, 4502, BITS - 1), 0);
    rig_end(&rig);
}

// It is the upper tone, but lies nearer to where a signal at the nominal carrier has its lower one.
static void a_run_at_the_start_waits_for_its_polarity(void **state)
{
    const size_t run_bits = 4300;
    struct generator_settings link = clear_link(0.7);
    link.frequency_offset_hz = -0.45 * NOMINAL_BIT_RATE_HZ;
    struct rig rig;
    rig_prepare(&rig, state, link, BITS);
    rig.settings.frequency_offset_hz = 0;
    link.frequency_offset_hz += link.mod_index / 2 * link.bit_rate_hz;
    link.mod_index = 0;
    replace_start(&rig, link, run_bits);
    memset(rig.signal.bits, 1, run_bits);
    open_bounded(&rig, SLOW_BIT_RATE_HZ);
    rig_push(&rig, INFINITY);
    assert_true(held_bits(&rig) < BOUND_BITS + 20);
    rig_flush(&rig);
    assert_near(rig.reception.count, BITS, 20);
    assert_true(errors_from(&rig, 30) <= 2); // the phase jumps where the two parts meet
    rig_end(&rig);
}

// A caller that is behind does not drain, and so pays for no preview.
static void a_fast_link_gets_its_previews_at_drains(void **state)
{
    struct rig rig;
    rig_prepare(&rig, state, clear_link(0.7), BITS);
    open_bounded(&rig, NOMINAL_BIT_RATE_HZ);
    rig_push(&rig, 4000 * samples_per_bit(&rig));
    assert_true(held_bits(&rig) > BOUND_BITS + 500);
    do {
        assert_true(rig.receiver->drain(rig.receiver, &rig.error));
        assert_true(held_bits(&rig) < BOUND_BITS);
    } while (rig_push(&rig, 700 * samples_per_bit(&rig)));
    rig_flush(&rig);
    assert_int_equal(rig.reception.count, BITS);
    assert_int_equal(count_errors(&rig.signal, &rig.reception, 2, BITS - 1), 0);
    const struct input_energy input = rig.receiver->take_input_energy(rig.receiver);
    assert_near(input.samples, rig.signal.sample_count, 1000);
    rig_end(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_HOST_AND_GPU(bits_come_within_the_bound_however_the_input_is_cut),
        ON_HOST_AND_GPU(a_preview_is_wholly_taken_back),
        ON_HOST_AND_GPU(a_run_at_the_start_waits_for_its_polarity),
        ON_HOST_AND_GPU(a_fast_link_gets_its_previews_at_drains),
        cmocka_unit_test(so_do_those_of_a_wide_signal),
        cmocka_unit_test(the_count_is_kept_across_a_pause_and_a_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
