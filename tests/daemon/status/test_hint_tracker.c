// When the daemon gives and withdraws the hint on a signal that comes in packets.
#include "tests/support/check.h"

#include "daemon/base/clock.h"
#include "daemon/config/settings.h"
#include "daemon/status/hints.h"
#include "dsp/base/random.h"
#include "dsp/sim/generator.h"

enum {
    SAMPLES = 10000 // a quarter of a second, and so one excerpt
};

struct rig {
    struct settings settings;
    struct status status;
    struct hint_tracker *tracker;
    int16_t signal[2 * SAMPLES], noise[2 * SAMPLES];
};

static bool next_bit(void *context)
{
    uint64_t *count = context;
    return random_at((*count)++) & 1;
}

// The signal lies far from the channel.
static void open_rig(struct rig *rig)
{
    static const struct text_list keys = {
        .items = {"input.format=ci16", "input.sample_rate=40k", "signal.bit_rate=4k"}, .count = 3};
    struct error error;
    settings_init(&rig->settings);
    assert_true(settings_override(&rig->settings, &keys, &error) &&
                settings_validate(&rig->settings, SETTINGS_FOR_TOOL, &error));
    rig->tracker = hint_tracker_create(&rig->settings, 0, &error);
    rig->status = (struct status){.input_count = 1, .channel_count = 1, .channels[0].bits = 100000};
    struct generator_settings link = {.sample_rate_hz = 40e3,
                                      .bit_rate_hz = 4e3,
                                      .frequency_offset_hz = 11e3,
                                      .mod_index = 0.7,
                                      .has_noise = true,
                                      .rms_level = 0.1};
    for (int is_on = 0; is_on < 2; is_on++) {
        uint64_t count = 0;
        link.ebn0_db = is_on ? 20 : -40;
        struct generator *generator =
            generator_create(&link, (struct bit_source){next_bit, &count}, &error);
        generator_fill(generator, is_on ? rig->signal : rig->noise, SAMPLES);
        generator_destroy(generator);
    }
}

// Has one excerpt analysed, a second after the last, and returns whether there is then a hint.
static bool has_hint_after(struct rig *rig, const int16_t *samples)
{
    const struct ring_counts arriving = {.last_arrival_s = clock_now_s() + 1000};
    rig->status.uptime_s += 1;
    hint_tracker_update(rig->tracker, &rig->status, arriving); // it asks for a new excerpt
    hint_tracker_offer(rig->tracker, (struct sample_run){samples, SAMPLES});
    return hint_tracker_update(rig->tracker, &rig->status, arriving)->of_channel[0].text[0] != '\0';
}

static void two_packets_give_a_hint_that_outlasts_the_pauses(void **state)
{
    (void)state;
    static struct rig rig;
    open_rig(&rig);
    assert_false(has_hint_after(&rig, rig.signal));
    assert_false(has_hint_after(&rig, rig.noise));
    assert_false(has_hint_after(&rig, rig.noise));
    assert_true(has_hint_after(&rig, rig.signal));
    for (int second = 1; second < 10; second++)
        assert_true(has_hint_after(&rig, rig.noise));
    has_hint_after(&rig, rig.noise);
    assert_false(has_hint_after(&rig, rig.noise));
    hint_tracker_destroy(rig.tracker);
}

static void packets_give_none_while_the_channel_has_lock_between_them(void **state)
{
    (void)state;
    static struct rig rig;
    open_rig(&rig);
    for (int packet = 0; packet < 3; packet++, rig.status.channels[0].locked_bits += 200) {
        assert_false(has_hint_after(&rig, rig.signal));
        assert_false(has_hint_after(&rig, rig.noise));
    }
    hint_tracker_destroy(rig.tracker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_packets_give_a_hint_that_outlasts_the_pauses),
        cmocka_unit_test(packets_give_none_while_the_channel_has_lock_between_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
