// The monitor's memory of the last minutes.
#include "daemon/monitor/history.h"
#include "tests/support/check.h"
#include "tests/support/link.h"

#include <stdlib.h>
#include <string.h>

struct trial {
    struct history history;
    struct settings settings;
    struct status status;
};

// Each letter names a channel.
static void arrange(struct trial *trial, const char *names)
{
    trial->settings.channel_count = trial->status.channel_count = strlen(names);
    for (size_t index = 0; names[index]; index++) {
        trial->settings.channels[index].name[0] = names[index];
        trial->status.channels[index] = (struct channel_status){0};
    }
    history_rearrange(&trial->history, &trial->settings);
    history_observe(&trial->history, &trial->status);
}

static int set_up(void **state)
{
    arrange(*state = must_allocate(1, sizeof(struct trial)), "a");
    return 0;
}

static int tear_down(void **state)
{
    free(*state);
    return 0;
}

// Each channel has 1 dB more than the one before it.
static void receive(struct trial *trial, double for_s, uint64_t bits, uint64_t locked_bits,
                    double ebn0_db)
{
    trial->status.uptime_s += for_s;
    for (size_t index = 0; index < trial->status.channel_count; index++) {
        struct channel_status *channel = &trial->status.channels[index];
        channel->bits += bits;
        channel->locked_bits += locked_bits;
        channel->ebn0_db = (struct optional_number){locked_bits > 0, ebn0_db + (double)index};
    }
    history_observe(&trial->history, &trial->status);
}

static void assert_series(const struct trial *trial, uint64_t first_second, size_t channel,
                          const char *series, const char *expected)
{
    json_t *object = history_to_object(&trial->history, first_second);
    char *text = json_dumps(
        json_object_get(json_array_get(json_object_get(object, "channels"), channel), series),
        JSON_COMPACT | JSON_ENCODE_ANY);
    assert_string_equal(text, expected);
    free(text);
    json_decref(object);
}

static void a_second_keeps_its_lowest_level_and_its_shortest_fade(void **state)
{
    struct trial *trial = *state;
    receive(trial, 0.25, 1000, 1000, 12);
    receive(trial, 0.25, 1000, 1000, 7.26);
    receive(trial, 0.5, 1000, 1000, 15);
    receive(trial, 1, 1000000, 999999, 11);
    receive(trial, 1, 1000000, 1, 3);
    receive(trial, 1, 1000, 0, 0);
    receive(trial, 1, 0, 0, 0);
    receive(trial, 0.5, 1000, 1000, 9); // which is not over
    assert_series(trial, 0, 0, "ebn0_tenths_db", "[73,110,30,null,null]");
    assert_series(trial, 0, 0, "locked_percent", "[100,99,1,0,null]");
    assert_series(trial, 3, 0, "locked_percent", "[0,null]");
    assert_series(trial, UINT64_MAX, 0, "locked_percent", "[]");
}

static void only_the_last_minutes_are_kept_and_a_lapse_shows_nothing_old(void **state)
{
    struct trial *trial = *state;
    for (int second = 0; second < 1000; second++)
        receive(trial, 1, 1000, 1000, second);
    json_t *object = history_to_object(&trial->history, 0);
    const json_t *levels =
        json_object_get(json_array_get(json_object_get(object, "channels"), 0), "ebn0_tenths_db");
    assert_int_equal(json_array_size(levels), HISTORY_SECONDS);
    assert_int_equal(json_integer_value(json_array_get(levels, 0)), 10 * (1000 - HISTORY_SECONDS));
    json_decref(object);

    receive(trial, 3, 1000, 1000, 5);
    assert_series(trial, 999, 0, "ebn0_tenths_db", "[9990,50,null,null]");
    receive(trial, 1e6, 0, 0, 0);
    assert_series(trial, 1001001, 0, "locked_percent", "[null,null]");
}

static void a_channel_keeps_its_past_by_its_name(void **state)
{
    struct trial *trial = *state;
    arrange(trial, "abc");
    receive(trial, 1, 5000, 5000, 10);
    arrange(trial, "cda");
    receive(trial, 1, 1000, 500, 20);
    assert_series(trial, 0, 0, "name", "\"c\"");
    assert_series(trial, 0, 0, "ebn0_tenths_db", "[120,200]");
    assert_series(trial, 0, 1, "ebn0_tenths_db", "[null,210]");
    assert_series(trial, 0, 2, "ebn0_tenths_db", "[100,220]");
    assert_series(trial, 0, 2, "locked_percent", "[100,50]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TRIAL(a_second_keeps_its_lowest_level_and_its_shortest_fade),
        WITH_TRIAL(only_the_last_minutes_are_kept_and_a_lapse_shows_nothing_old),
        WITH_TRIAL(a_channel_keeps_its_past_by_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
