// The promises about the stream still hold while a wide signal is found and received.
#include <stdlib.h>

#include "dsp/receiver/wide_search.h"
#include "tests/support/rig.h"

enum {
    BITS = 6000,
    QUIET_BITS = 1500, // after which the wide receiver has long been asleep
    GPU_BLOCK_SAMPLES = 1 << 15,
};

static void open_search(struct rig *rig)
{
    struct error *error = &rig->error;
    rig->reception = reception_make(rig->signal.bit_count + 100);
    struct bit_sink sink = reception_sink(&rig->reception);
    struct wide_search *search = must_have(wide_search_create(1, rig->is_on_gpu, error), error);
    assert_true(wide_search_add_channel(search, &rig->settings, &sink, error));
    struct receiver *usual = rig_create_receiver(rig, sink, GPU_BLOCK_SAMPLES);
    rig->receiver = wide_search_wrap(search, usual);
}

// The clock is far enough off that the nominal rate would miscount a gap.
static void start(struct rig *rig, void **state, size_t quiet_bits)
{
    struct generator_settings link = usual_link(16);
    link.mod_index = 3.7;
    link.bit_rate_hz = 1.004 * NOMINAL_BIT_RATE_HZ;
    rig_prepare(rig, state, link, BITS);
    link.ebn0_db = NOISE_ALONE_DB;
    link.rms_level *= sqrt(28 / (28 + pow(10, 1.6)));
    struct test_signal noise = test_signal_make(link, quiet_bits + 1);
    memcpy(rig->signal.samples, noise.samples, noise.sample_count * iq_sample_bytes(link.format));
    test_signal_free(&noise);
    open_search(rig);
}

static double samples_per_bit(const struct rig *rig)
{
    return rig->signal.settings.sample_rate_hz / rig->signal.settings.bit_rate_hz;
}

// The count runs free in noise, so it is taken from the end.
static size_t errors_from(const struct rig *rig, size_t first_bit)
{
    size_t errors = 0;
    for (size_t back = 1; back <= BITS - first_bit; back++)
        errors +=
            (rig->reception.soft[rig->reception.count - back] > 0) != rig->signal.bits[BITS - back];
    return errors;
}

static void a_late_signal_is_received_from_its_start_however_it_is_cut(void **state)
{
    struct rig whole, cut;
    start(&whole, state, QUIET_BITS);
    rig_push(&whole, INFINITY);
    rig_flush(&whole);
    assert_near(whole.reception.count, BITS, 20);
    assert_int_equal(errors_from(&whole, QUIET_BITS + 2), 0);
    assert_near(whole.reception.locked_count, BITS - QUIET_BITS, 2 * SEGMENT_BITS);

    start(&cut, state, QUIET_BITS);
    for (uint64_t seed = 1; rig_push(&cut, exp(draw(&seed, 0, 9)));)
        if (draw(&seed, 0, 1) < 0.1)
            assert_true(cut.receiver->drain(cut.receiver, &cut.error));
    rig_flush(&cut);
    assert_int_equal(cut.reception.count, whole.reception.count);
    assert_memory_equal(cut.reception.soft, whole.reception.soft,
                        whole.reception.count * sizeof(float));
    rig_end(&whole);
    rig_end(&cut);
}

static void assert_bits_are_in_place(const struct rig *rig)
{
    assert_int_equal(rig->reception.count, BITS);
    for (size_t bit = 1; bit < BITS; bit++)
        if (rig->reception.locked[bit] && rig->reception.first_samples[bit] != 0)
            assert_near(rig->reception.first_samples[bit] / samples_per_bit(rig), bit, 0.06);
}

static void pauses_give_up_what_is_held_and_cause_no_slip(void **state)
{
    struct rig rig;
    start(&rig, state, 0);
    const double pieces_bits[] = {700.3, 0.4, 0.7, 1.1, 40, 3500.5};
    for (size_t at = 0; at < COUNT_OF(pieces_bits); at++) {
        rig_push(&rig, pieces_bits[at] * samples_per_bit(&rig));
        rig_flush(&rig);
        assert_near(rig.reception.count, rig_bits_so_far(&rig), 1);
    }
    rig_push(&rig, INFINITY);
    rig_flush(&rig);
    assert_bits_are_in_place(&rig);
    assert_int_equal(errors_from(&rig, 2), 0);
    rig_end(&rig);
}

static void the_count_is_kept_across_a_loss_and_a_retuning(void **state)
{
    struct rig rig;
    start(&rig, state, 0);
    rig_push(&rig, 2000.4 * samples_per_bit(&rig));
    const size_t lost_samples = (size_t)(1000 * samples_per_bit(&rig));
    assert_true(rig.receiver->lose(rig.receiver, lost_samples, &rig.error));
    rig.position += lost_samples;
    rig_push(&rig, 1500 * samples_per_bit(&rig));
    assert_true(rig.receiver->retune(rig.receiver, &(double){NOMINAL_BIT_RATE_HZ}, &rig.error));
    rig_push(&rig, INFINITY);
    rig_flush(&rig);
    assert_bits_are_in_place(&rig);
    for (size_t bit = 2002; bit < 2999; bit++)
        assert_true(rig.reception.soft[bit] == 0);
    assert_int_equal(count_errors(&rig.signal, &rig.reception, 3002, 4499), 0);
    assert_int_equal(errors_from(&rig, 4502), 0);
    assert_near(rig.reception.locked_sum.frequency_offset_hz / (double)rig.reception.locked_count,
                rig.signal.settings.frequency_offset_hz, 0.01 * NOMINAL_BIT_RATE_HZ);
    rig_end(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_HOST_AND_GPU(a_late_signal_is_received_from_its_start_however_it_is_cut),
        ON_HOST_AND_GPU(pauses_give_up_what_is_held_and_cause_no_slip),
        ON_HOST_AND_GPU(the_count_is_kept_across_a_loss_and_a_retuning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
