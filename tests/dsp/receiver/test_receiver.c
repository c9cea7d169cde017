// The promises that both receivers make about the stream: cuts, pauses, losses, and the first and
// last bits.
#include "tests/support/rig.h"

enum {
    BITS = 30000
};

static void decisions_do_not_depend_on_the_cuts(void **state)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 4; trial++) {
        struct generator_settings link = usual_link(trial == 0 ? NOISE_ALONE_DB : 4);
        link.format = (enum iq_format)trial;
        link.sample_rate_hz = draw(&seed, 5e6, 40e6);
        link.frequency_offset_hz = trial % 2 ? 0.13 * link.sample_rate_hz : 0;
        struct rig rig;
        rig_start(&rig, state, link, BITS / 2);
        while (rig_push(&rig, exp(draw(&seed, -1, 10))))
            if (draw(&seed, 0, 1) < 0.3)
                assert_true(rig.receiver->drain(rig.receiver, &rig.error));
        rig_flush(&rig);
        assert_near(rig.reception.count, BITS / 2.0, 100);
        rig_assert_as_if_unbroken(&rig, 0);
        rig_end(&rig);
    }
}

static void a_restarted_receiver_decides_as_a_new_one(void **state)
{
    struct rig rig;
    rig_start(&rig, state, usual_link(4), BITS);
    rig.position = 1234;
    rig_push(&rig, 0.7 * (double)rig.signal.sample_count);
    assert_true(rig.receiver->drain(rig.receiver, &rig.error));
    host_receiver_restart(rig.receiver);
    assert_int_equal(rig.receiver->take_input_energy(rig.receiver).samples, 0);
    rig.position = rig.reception.count = 0;
    rig_push(&rig, INFINITY);
    rig_flush(&rig);
    rig_assert_as_if_unbroken(&rig, 0);
    rig_end(&rig);
}

static void no_bit_is_lost_at_either_end_of_any_length(void **state)
{
    const size_t lengths[] = {0, 63, 64, 65, 255, 1000, 4097};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        struct rig rig;
        rig_start(&rig, state, usual_link(20), lengths[i]);
        rig_push(&rig, INFINITY);
        rig_flush(&rig);
        rig_flush(&rig);
        assert_int_equal(rig.reception.count, lengths[i]);
        assert_int_equal(count_errors(&rig.signal, &rig.reception, 0, lengths[i]), 0);
        rig_end(&rig);
    }
}

static void a_pause_gives_up_what_is_held_and_causes_no_slip(void **state)
{
    struct rig rig;
    rig_start(&rig, state, usual_link(16), BITS);
    uint64_t seed = 2;
    rig_push(&rig, 10000);
    do {
        rig_flush(&rig);
        assert_near(rig.reception.count, rig_bits_so_far(&rig) - 0.25, 0.7);
    } while (rig_push(&rig, exp(draw(&seed, 0, 12))));
    rig_flush(&rig);
    assert_int_equal(rig.reception.count, BITS);
    assert_int_equal(count_errors(&rig.signal, &rig.reception, 0, BITS), 0);
    rig_end(&rig);
}

static void after_a_pause_the_decisions_are_those_of_an_unbroken_run(void **state)
{
    struct rig rig;
    rig_start(&rig, state, usual_link(3), BITS);
    rig_push(&rig, 300001);
    rig_flush(&rig);
    const size_t first = rig.reception.count;
    rig_push(&rig, INFINITY);
    rig_flush(&rig);
    rig_assert_as_if_unbroken(&rig, first);
    rig_end(&rig);
}

static void lost_samples_become_zero_bits_and_the_count_is_kept(void **state)
{
    const size_t losses[] = {1, 13, 28, 45, 1000, 200003};
    for (size_t i = 0; i < COUNT_OF(losses); i++) {
        struct generator_settings link = usual_link(16);
        link.bit_rate_hz = 1.004 * NOMINAL_BIT_RATE_HZ; // the nominal rate would miscount the loss
        struct rig rig;
        rig_start(&rig, state, link, BITS);
        rig_push(&rig, 400000 + 5 * (double)i);
        const size_t first_lost = (size_t)rig_bits_so_far(&rig);
        assert_true(rig.receiver->lose(rig.receiver, losses[i] / 2, &rig.error));
        assert_true(rig.receiver->lose(rig.receiver, losses[i] - losses[i] / 2, &rig.error));
        rig.position += losses[i];
        const size_t first_back = (size_t)rig_bits_so_far(&rig);
        assert_near(rig.reception.count, first_back, 1);
        rig_push(&rig, INFINITY);
        rig_flush(&rig);

        assert_int_equal(rig.reception.count, BITS);
        assert_int_equal(count_errors(&rig.signal, &rig.reception, 0, first_lost), 0);
        assert_int_equal(count_errors(&rig.signal, &rig.reception, first_back + 1, BITS), 0);
        for (size_t bit = first_lost + 1; bit < first_back; bit++)
            assert_true(rig.reception.soft[bit] == 0 && !rig.reception.locked[bit]);
        rig_end(&rig);
    }
}

static void only_a_second_of_a_long_loss_is_filled(void **state)
{
    struct rig rig;
    rig_start(&rig, state, usual_link(16), 1000);
    assert_true(rig.receiver->lose(rig.receiver, (uint64_t)1 << 40, &rig.error));
    rig_push(&rig, INFINITY);
    rig_flush(&rig);
    assert_int_equal(rig.reception.count, NOMINAL_BIT_RATE_HZ + 1000);
    rig_end(&rig);
}

// The two halves are one transmission, seen from two centres.
static void a_retuning_is_followed_and_the_count_is_kept(void **state)
{
    const double search_ranges_hz[] = {1e6, 4e6};
    for (size_t i = 0; i < COUNT_OF(search_ranges_hz); i++) {
        struct generator_settings link = usual_link(16);
        struct rig rig;
        rig_prepare(&rig, state, link, BITS / 2);
        rig.settings.search_range_hz = search_ranges_hz[i];
        rig_open(&rig);
        rig_push(&rig, 200001);
        const size_t moved_at = (size_t)rig_bits_so_far(&rig);
        link.frequency_offset_hz = -11e6;
        test_signal_free(&rig.signal);
        rig.signal = test_signal_make(link, BITS / 2);
        assert_true(rig.receiver->retune(rig.receiver, &link.frequency_offset_hz, &rig.error));
        rig_push(&rig, INFINITY);
        rig_flush(&rig);
        assert_int_equal(rig.reception.count, BITS / 2);
        assert_int_equal(count_errors(&rig.signal, &rig.reception, 0, moved_at), 0);
        assert_int_equal(count_errors(&rig.signal, &rig.reception, moved_at + 1, BITS / 2), 0);
        rig_end(&rig);
    }
}

static void a_signal_tuned_out_of_the_capture_is_not_heard_at_its_alias(void **state)
{
    struct rig rig;
    rig_start(&rig, state, usual_link(16), 4000);
    assert_true(rig.receiver->retune(rig.receiver, &rig.settings.sample_rate_hz, &rig.error));
    rig_push(&rig, INFINITY);
    rig_flush(&rig);
    assert_near(rig.reception.count, 4000, 1);
    assert_int_equal(rig.reception.locked_count, 0);
    rig_end(&rig);
}

static void each_delivery_says_where_its_first_bit_began(void **state)
{
    struct generator_settings link = usual_link(16);
    link.bit_rate_hz = 0.993 * NOMINAL_BIT_RATE_HZ;
    struct rig rig;
    rig_start(&rig, state, link, BITS);
    rig_push(&rig, INFINITY);
    rig_flush(&rig);
    const double samples_per_bit = link.sample_rate_hz / link.bit_rate_hz;
    for (size_t bit = 0; bit < BITS; bit += SEGMENT_BITS)
        assert_near(rig.reception.first_samples[bit] / samples_per_bit, bit, 0.06);
    assert_near(sqrt(rig.receiver->take_input_energy(rig.receiver).energy / (double)rig.position),
                link.rms_level, 1e-3);
    assert_near(rig.receiver->take_input_energy(rig.receiver).energy, 0, 0);
    rig_end(&rig);
}

static bool refuse_block(struct detector *detector, int slot, size_t segments, struct error *error)
{
    return error_set(error, "%s refused %zu segments in slot %d", detector->name, segments, slot);
}

static void a_failure_of_the_back_end_reaches_the_caller(void **state)
{
    struct rig rig;
    rig_start(&rig, state, usual_link(16), BITS);
    rig.detector->submit = refuse_block;
    assert_false(
        rig.receiver->push(rig.receiver, rig.signal.samples, rig.signal.sample_count, &rig.error));
    assert_non_null(strstr(rig.error.text, "cpu refused"));
    assert_int_equal(rig.reception.count, 0);
    rig_end(&rig);
}

static void impossible_settings_are_refused(void **state)
{
    (void)state;
    const struct {
        struct receiver_settings settings;
        const char *cause;
    } cases[] = {
        {{.sample_rate_hz = 2, .bit_rate_hz = 1}, "samples a bit"},
        {{.sample_rate_hz = NAN, .bit_rate_hz = 1}, "samples a bit"},
        {{.sample_rate_hz = 8, .bit_rate_hz = 1, .frequency_offset_hz = -4.1}, "offset"},
        {{.sample_rate_hz = 8, .bit_rate_hz = 1, .search_range_hz = 501}, "search range"},
        {{.sample_rate_hz = 8, .bit_rate_hz = 1, .mod_index_is_known = true}, "index"},
        {{.sample_rate_hz = 8, .bit_rate_hz = 1, .detection.window_bits = 4}, "window"},
        {{.sample_rate_hz = 8, .bit_rate_hz = 1, .detection.window_bits = 13}, "window"},
        {{.sample_rate_hz = 8, .bit_rate_hz = 1, .detection.window_bits = -3}, "window"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_null(host_receiver_create(&cases[i].settings, NULL, (struct bit_sink){0}, &error));
        assert_non_null(strstr(error.text, cases[i].cause));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(decisions_do_not_depend_on_the_cuts),
        AT_LEVEL(decisions_do_not_depend_on_the_cuts, "gpu", ON_A_GPU),
        cmocka_unit_test(a_restarted_receiver_decides_as_a_new_one),
        ON_HOST_AND_GPU(no_bit_is_lost_at_either_end_of_any_length),
        ON_HOST_AND_GPU(a_pause_gives_up_what_is_held_and_causes_no_slip),
        ON_HOST_AND_GPU(after_a_pause_the_decisions_are_those_of_an_unbroken_run),
        ON_HOST_AND_GPU(lost_samples_become_zero_bits_and_the_count_is_kept),
        ON_HOST_AND_GPU(only_a_second_of_a_long_loss_is_filled),
        ON_HOST_AND_GPU(a_retuning_is_followed_and_the_count_is_kept),
        ON_HOST_AND_GPU(a_signal_tuned_out_of_the_capture_is_not_heard_at_its_alias),
        ON_HOST_AND_GPU(each_delivery_says_where_its_first_bit_began),
        cmocka_unit_test(a_failure_of_the_back_end_reaches_the_caller),
        cmocka_unit_test(impossible_settings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
