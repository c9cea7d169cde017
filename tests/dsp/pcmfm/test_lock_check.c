// Which bits the lock check holds back, for how long, and whether they then have lock.
#include <stdlib.h>

#include "dsp/pcmfm/lock_check.h"
#include "tests/support/check.h"
#include "tests/support/link.h"

struct trial {
    struct reception reception;
    struct lock_check *check;
    uint64_t sent_bits;
};

static const struct link_estimate LOCKED = {.locked = true,
                                            .signal_energy = 1,
                                            .noise_density = 1,
                                            .signal_present = true,
                                            .channel_power = 1,
                                            .llr_scale = 20,
                                            .frequency_offset_hz = 400,
                                            .bit_rate_hz = 1000,
                                            .mod_index = 0.7};

// As the receiver reports a bare tone, which it takes for the upper one.
static struct link_estimate tone_at(double frequency_hz)
{
    return (struct link_estimate){.signal_present = true,
                                  .channel_power = 1,
                                  .frequency_offset_hz = frequency_hz - 250,
                                  .bit_rate_hz = 1000,
                                  .mod_index = 0.5};
}

static int set_up(void **state)
{
    struct trial *trial = *state = must_allocate(1, sizeof *trial);
    struct error error;
    trial->reception = reception_make((size_t)2 * LOCK_CHECK_HELD_SEGMENTS * SEGMENT_BITS);
    trial->check = must_have(lock_check_create(reception_sink(&trial->reception), &error), &error);
    return 0;
}

static int tear_down(void **state)
{
    struct trial *trial = *state;
    assert_false(trial->reception.out_of_order);
    reception_free(&trial->reception);
    free(trial->check);
    free(trial);
    return 0;
}

static void send(struct trial *trial, int segments, uint32_t bits, struct link_estimate link)
{
    float soft[SEGMENT_BITS];
    for (int at = 0; at < SEGMENT_BITS; at++)
        soft[at] = bits >> at & 1 ? 1 : -1;
    const struct bit_sink sink = lock_check_sink(trial->check);
    for (; segments > 0; segments--, trial->sent_bits += SEGMENT_BITS)
        sink.take(sink.context, &(struct soft_bits){.first_bit = trial->sent_bits,
                                                    .count = SEGMENT_BITS,
                                                    .soft = soft,
                                                    .link = link});
}

static void send_repeated_bits(struct trial *trial, int segments, int times)
{
    for (; segments > 0; segments--) {
        uint32_t bits = 0;
        for (uint64_t at = 0; at < SEGMENT_BITS; at++)
            bits |= (uint32_t)(random_at((trial->sent_bits + at) / (uint64_t)times) & 1) << at;
        send(trial, 1, bits, LOCKED);
    }
}

static void random_data_is_not_held(void **state)
{
    struct trial *trial = *state;
    for (int segment = 0; segment < 200; segment++) {
        send_repeated_bits(trial, 1, 1);
        assert_int_equal(trial->reception.locked_count, trial->sent_bits);
    }
}

static void a_run_waits_for_the_carrier_and_takes_its_lock(void **state)
{
    struct trial *trial = *state;
    send(trial, 100, UINT32_MAX, tone_at(50));
    assert_int_equal(trial->reception.count, 0);
    send_repeated_bits(trial, 1, 1);
    assert_int_equal(trial->reception.locked_count, 101 * SEGMENT_BITS);
    for (int bit = 0; bit < 100 * SEGMENT_BITS; bit++)
        assert_true(trial->reception.soft[bit] < 0);
}

static void a_bare_carrier_is_no_run(void **state)
{
    struct trial *trial = *state;
    send(trial, 100, UINT32_MAX, tone_at(LOCKED.frequency_offset_hz));
    send_repeated_bits(trial, 1, 1);
    assert_int_equal(trial->reception.count, 101 * SEGMENT_BITS);
    assert_int_equal(trial->reception.locked_count, SEGMENT_BITS);
}

static void a_tone_is_held_up_to_a_pause_or_a_limit_and_then_no_more(void **state)
{
    struct trial *trial = *state;
    send(trial, 3, UINT32_MAX, tone_at(50));
    lock_check_flush(trial->check);
    assert_int_equal(trial->reception.count, trial->sent_bits);
    send(trial, LOCK_CHECK_HELD_SEGMENTS + 2, UINT32_MAX, tone_at(50));
    assert_int_equal(trial->reception.count, trial->sent_bits);
    assert_int_equal(trial->reception.locked_count, 0);
}

static void bits_that_are_all_repeated_get_no_lock(void **state)
{
    struct trial *trial = *state;
    for (int times = 2; times <= 9; times++) {
        send_repeated_bits(trial, 100, times);
        send(trial, 1, 0, (struct link_estimate){0});
        assert_int_equal(trial->reception.count, trial->sent_bits);
        assert_int_equal(trial->reception.locked_count, 0);
    }
}

static void lock_follows_a_change_of_rate_either_way(void **state)
{
    struct trial *trial = *state;
    send_repeated_bits(trial, 100, 1);
    send_repeated_bits(trial, 600, 2);
    assert_false(trial->reception.locked[trial->sent_bits - 1]);
    send_repeated_bits(trial, 3, 1);
    assert_true(trial->reception.locked[trial->sent_bits - 1]);
}

static void a_word_without_lone_bits_keeps_its_lock(void **state)
{
    struct trial *trial = *state;
    send(trial, 1000, 0xC3F0C3F0, LOCKED);
    assert_int_equal(trial->reception.locked_count, trial->sent_bits);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TRIAL(random_data_is_not_held),
        WITH_TRIAL(a_run_waits_for_the_carrier_and_takes_its_lock),
        WITH_TRIAL(a_bare_carrier_is_no_run),
        WITH_TRIAL(a_tone_is_held_up_to_a_pause_or_a_limit_and_then_no_more),
        WITH_TRIAL(bits_that_are_all_repeated_get_no_lock),
        WITH_TRIAL(lock_follows_a_change_of_rate_either_way),
        WITH_TRIAL(a_word_without_lone_bits_keeps_its_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
