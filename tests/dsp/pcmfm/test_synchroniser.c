// The synchroniser, through the whole receiver: acquisition, its estimates, lock and false lock.
#include "tests/support/check.h"
#include "tests/support/link.h"

#define NOMINAL_BIT_RATE_HZ 2e6

enum {
    BITS = 40000
};

static struct generator_settings quick_link(double ebn0_db)
{
    struct generator_settings link = usual_link(ebn0_db);
    link.sample_rate_hz = 16e6;
    return link;
}

static struct reception receive(const struct test_signal *signal)
{
    const struct receiver_settings settings = settings_to_receive(signal, NOMINAL_BIT_RATE_HZ);
    return receive_whole(signal, &settings, NULL);
}

static void assert_received_truly(const struct test_signal *signal, struct reception *reception)
{
    const struct generator_settings *link = &signal->settings;
    const double locked = (double)reception->locked_count;
    assert_int_equal(reception->count, signal->bit_count);
    assert_int_equal(count_errors(signal, reception, 0, signal->bit_count), 0);
    assert_int_equal(reception->locked_count, signal->bit_count);
    // Near the end of the search range, the channel filter clips a wide signal, which adds to N0.
    const bool is_near_the_edge = fabs(link->frequency_offset_hz / link->bit_rate_hz) > 0.3;
    assert_near(reception_ebn0_db(reception), link->ebn0_db, is_near_the_edge ? 1 : 0.3);
    assert_near(reception->locked_sum.frequency_offset_hz / locked, link->frequency_offset_hz,
                0.002 * link->bit_rate_hz);
    assert_near(reception->locked_sum.bit_rate_hz / locked / link->bit_rate_hz, 1, 2e-5);
    assert_near(reception->locked_sum.mod_index / locked, link->mod_index, 0.01);
    reception_free(reception);
}

static void any_link_in_range_is_found_from_its_first_bit(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 24; trial++) {
        struct generator_settings link = usual_link(draw(&seed, 15, 18));
        link.seed = seed;
        link.format = (enum iq_format)(trial % 4);
        link.sample_rate_hz = NOMINAL_BIT_RATE_HZ * exp(draw(&seed, log(4), log(40)));
        link.bit_rate_hz = NOMINAL_BIT_RATE_HZ * draw(&seed, 0.99, 1.01);
        link.frequency_offset_hz = NOMINAL_BIT_RATE_HZ * draw(&seed, -0.45, 0.45);
        link.mod_index = draw(&seed, 0.48, 0.9);
        struct test_signal signal = test_signal_make(link, BITS / 2);
        struct reception reception = receive(&signal);
        assert_received_truly(&signal, &reception);
        test_signal_free(&signal);
    }
}

static void a_stated_offset_index_and_filter_are_used(void **state)
{
    (void)state;
    struct generator_settings link = usual_link(14);
    link.frequency_offset_hz = -17.2e6;
    link.mod_index = 1.93;
    link.premod = PREMOD_GAUSSIAN;
    struct test_signal signal = test_signal_make(link, BITS);
    struct receiver_settings settings = settings_to_receive(&signal, NOMINAL_BIT_RATE_HZ);
    settings.frequency_offset_hz = -17e6;
    settings.mod_index_is_known = true;
    settings.mod_index = 2;
    settings.premod = PREMOD_GAUSSIAN;
    struct reception reception = receive_whole(&signal, &settings, NULL);
    assert_received_truly(&signal, &reception);
    test_signal_free(&signal);
}

// Far from the centre, interpolation weakens the signal. That must not pass for a clock.
static void a_weak_signal_at_the_edge_of_the_widest_search_does_not_slip(void **state)
{
    (void)state;
    struct generator_settings link = quick_link(6);
    link.frequency_offset_hz = 1.8 * NOMINAL_BIT_RATE_HZ;
    struct test_signal signal = test_signal_make(link, 2 * (size_t)BITS);
    struct receiver_settings settings = settings_to_receive(&signal, NOMINAL_BIT_RATE_HZ);
    settings.search_range_hz = 2 * NOMINAL_BIT_RATE_HZ;
    struct reception reception = receive_whole(&signal, &settings, NULL);
    assert_in_range(count_errors(&signal, &reception, 0, signal.bit_count), 60,
                    220); // 128 expected
    reception_free(&reception);
    test_signal_free(&signal);
}

static void ebn0_is_right_from_weak_to_strong(void **state)
{
    (void)state;
    for (int ebn0_db = 2; ebn0_db <= 26; ebn0_db += 4) {
        struct test_signal signal = test_signal_make(quick_link(ebn0_db), BITS);
        struct reception reception = receive(&signal);
        assert_in_range(reception.locked_count, BITS * 0.95, BITS);
        assert_near(reception_ebn0_db(&reception), ebn0_db, 0.3);
        reception_free(&reception);
        test_signal_free(&signal);
    }
}

static void there_is_no_lock_on_anything_else(void **state)
{
    (void)state;
    static const struct {
        double ebn0_db, level, bit_rate, carrier, mod_index; // rates are in nominal bit rates
    } others[] = {
        {NOISE_ALONE_DB, 0.1, 1, 0, 0.7},
        {20, 0, 1, 0, 0.7}, // exact zeros
        {20, 0.1, 1, 0, 0}, // a bare carrier
        {10, 0.1, 0.73, 0, 0.7},
        {30, 0.1, 1.37, 0, 0.7},
        {30, 0.1, 3.1, 0, 0.7},
        {9, 0.1, 1.04, 0, 0.7}, // these two alias to rates that are in range
        {20, 0.1, 0.95, 0, 0.7},
        {12, 0.1, 1, 0.7, 0.7}, // beyond the search range
        {30, 0.1, 1, 0.9, 0.7},
        {12, 0.1, 1, 0, 1.7},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        struct generator_settings link = quick_link(others[i].ebn0_db);
        link.rms_level = others[i].level;
        link.bit_rate_hz = others[i].bit_rate * NOMINAL_BIT_RATE_HZ;
        link.frequency_offset_hz = others[i].carrier * NOMINAL_BIT_RATE_HZ;
        link.mod_index = others[i].mod_index;
        struct test_signal signal = test_signal_make(link, (size_t)(BITS * others[i].bit_rate));
        struct reception reception = receive(&signal);
        assert_int_equal(reception.locked_count, 0);
        assert_near(reception.count, BITS, 0.035 * BITS);
        reception_free(&reception);
        test_signal_free(&signal);
    }
}

// As when 2 Mb/s is configured for 2.048.
static void a_clock_beyond_the_promised_range_is_followed_without_a_slip(void **state)
{
    (void)state;
    struct generator_settings link = quick_link(15);
    link.bit_rate_hz = 1.024 * NOMINAL_BIT_RATE_HZ;
    struct test_signal signal = test_signal_make(link, BITS);
    struct reception reception = receive(&signal);
    assert_int_equal(count_errors(&signal, &reception, 0, BITS), 0);
    assert_near(reception.locked_sum.bit_rate_hz / BITS / link.bit_rate_hz, 1, 2e-5);
    reception_free(&reception);
    test_signal_free(&signal);
}

enum {
    DAMAGE_START = 16000,
    DAMAGE_END = 19000,
    SETTLING_BITS = 8
};

// Overwrites some bits' samples, and expects the bits well after them back in their places.
static void assert_survives(const uint8_t *damage)
{
    struct generator_settings link = quick_link(13);
    link.format = IQ_CF32;
    struct test_signal signal = test_signal_make(link, BITS);
    const size_t bytes_per_bit = 8 * iq_sample_bytes(IQ_CF32);
    memcpy(signal.samples + DAMAGE_START * bytes_per_bit, damage,
           (DAMAGE_END - DAMAGE_START) * bytes_per_bit);

    struct reception reception = receive(&signal);
    assert_int_equal(reception.count, BITS);
    assert_int_equal(count_errors(&signal, &reception, 0, DAMAGE_START - SETTLING_BITS), 0);
    assert_int_equal(count_errors(&signal, &reception, DAMAGE_END + SETTLING_BITS, BITS), 0);
    for (size_t bit = 0; bit < BITS; bit++) {
        assert_true(isfinite(reception.soft[bit]));
        if (bit < DAMAGE_START - 200 || bit > DAMAGE_END + 200)
            assert_true(reception.locked[bit]);
        if (bit > DAMAGE_START + 200 && bit < DAMAGE_END - 200)
            assert_false(reception.locked[bit]);
    }
    reception_free(&reception);
    test_signal_free(&signal);
}

static void lock_and_the_bit_count_survive_a_fade_zeros_and_nan(void **state)
{
    (void)state;
    struct generator_settings link = quick_link(NOISE_ALONE_DB);
    link.format = IQ_CF32;
    link.rms_level *= sqrt(8 / (8 + pow(10, 1.3))); // what is left when the signal goes
    struct test_signal damage = test_signal_make(link, 1 + DAMAGE_END - DAMAGE_START);
    assert_survives(damage.samples);
    memset(damage.samples, 0, damage.sample_count * sizeof(float complex));
    assert_survives(damage.samples);
    memset(damage.samples, 0xFF, damage.sample_count * sizeof(float complex));
    assert_survives(damage.samples);
    test_signal_free(&damage);
}

// Random bytes, read as floats, are 300 dB above the signal. They must not go on pulling the
// clock.
static void it_locks_again_after_random_bytes(void **state)
{
    (void)state;
    struct generator_settings link = quick_link(13);
    link.format = IQ_CF32;
    struct test_signal signal = test_signal_make(link, BITS);
    for (size_t i = 0; i < signal.sample_count * sizeof(float complex) / 4; i++)
        signal.samples[i] = (uint8_t)random_at(i);
    struct reception reception = receive(&signal);
    // The search group that holds the step goes with the stronger side, and spoils a few segments.
    assert_in_range(reception.locked_count, 0.75 * BITS - 600, 0.75 * BITS);
    assert_near(reception_ebn0_db(&reception), 13, 0.3);
    const double samples_per_bit = link.sample_rate_hz / link.bit_rate_hz;
    for (size_t bit = BITS / 4 + 8 * SEGMENT_BITS; bit < reception.count; bit++)
        assert_near(remainder(reception.first_samples[bit] / samples_per_bit, 1), 0, 0.06);
    reception_free(&reception);
    test_signal_free(&signal);
}

enum {
    WAIT_BITS = 12000 // of noise: long enough for every stage to be subsampling
};

// Receives a signal that lies between two periods of its own noise, and keeps only its bits.
static struct reception receive_after_a_wait(const struct test_signal *signal)
{
    const double samples_per_bit = signal->settings.sample_rate_hz / signal->settings.bit_rate_hz;
    struct generator_settings link = signal->settings;
    link.rms_level *= sqrt(samples_per_bit / (samples_per_bit + pow(10, link.ebn0_db / 10)));
    link.ebn0_db = NOISE_ALONE_DB;
    link.seed++;
    struct test_signal whole = test_signal_make(link, WAIT_BITS + signal->bit_count + WAIT_BITS);
    const size_t start = (size_t)(WAIT_BITS * samples_per_bit);
    const size_t sample_bytes = iq_sample_bytes(link.format);
    memcpy(whole.samples + start * sample_bytes, signal->samples,
           signal->sample_count * sample_bytes);
    struct reception reception = receive(&whole);
    test_signal_free(&whole);

    size_t segment_start = 0;
    while (reception.first_samples[segment_start] < (double)start)
        segment_start++;
    const double late_bits =
        (reception.first_samples[segment_start] - (double)start) / samples_per_bit;
    const size_t first = segment_start - (size_t)lround(late_bits);
    reception.count = signal->bit_count;
    memmove(reception.soft, reception.soft + first, reception.count * sizeof(float));
    return reception;
}

static void a_burst_after_long_noise_is_received_whole(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int trial = 0; trial < 12; trial++) {
        struct generator_settings link = quick_link(14);
        link.seed = seed;
        link.bit_rate_hz = NOMINAL_BIT_RATE_HZ * draw(&seed, 0.99, 1.01);
        link.frequency_offset_hz = NOMINAL_BIT_RATE_HZ * draw(&seed, -0.45, 0.45);
        struct test_signal burst = test_signal_make(link, 400);
        struct reception reception = receive_after_a_wait(&burst);
        assert_int_equal(
            count_errors(&burst, &reception, SETTLING_BITS, burst.bit_count - SETTLING_BITS), 0);
        reception_free(&reception);
        test_signal_free(&burst);
    }
}

// At 0 dB, the carrier search cannot tell it from noise.
static void a_weak_signal_after_long_noise_gains_lock_and_keeps_it(void **state)
{
    (void)state;
    struct test_signal signal = test_signal_make(quick_link(0), 10 * (size_t)BITS);
    struct reception reception = receive_after_a_wait(&signal);
    assert_near(reception.locked_count, signal.bit_count, 0.03 * (double)signal.bit_count);
    reception_free(&reception);
    test_signal_free(&signal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_link_in_range_is_found_from_its_first_bit),
        cmocka_unit_test(a_stated_offset_index_and_filter_are_used),
        cmocka_unit_test(a_weak_signal_at_the_edge_of_the_widest_search_does_not_slip),
        cmocka_unit_test(ebn0_is_right_from_weak_to_strong),
        cmocka_unit_test(there_is_no_lock_on_anything_else),
        cmocka_unit_test(a_clock_beyond_the_promised_range_is_followed_without_a_slip),
        cmocka_unit_test(lock_and_the_bit_count_survive_a_fade_zeros_and_nan),
        cmocka_unit_test(it_locks_again_after_random_bytes),
        cmocka_unit_test(a_burst_after_long_noise_is_received_whole),
        cmocka_unit_test(a_weak_signal_after_long_noise_gains_lock_and_keeps_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
