// Logging changes of state at a limited rate.
#include "tests/support/check.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/pcmfmd/state_log.h"

struct journal {
    struct state_log log;
    struct status status;
    struct hints hints;
    struct phrase last_line;
    long lines, suppressed, advice_lines;
};

static void advance(struct journal *journal, double seconds, bool is_stopping)
{
    journal->status.uptime_s += seconds;
    journal->status.hints = &journal->hints;
    journal->status.input_count = 1;
    journal->status.channel_count = 2;
    journal->status.channels[0].name = "main";
    journal->status.channels[1].name = "spare";
    state_log_observe(&journal->log, &journal->status);
    while (state_log_next_line(&journal->log, is_stopping, &journal->last_line)) {
        const char *note = strstr(journal->last_line.text, "suppressed: ");
        journal->suppressed += note ? strtol(note + strlen("suppressed: "), NULL, 10) : 0;
        journal->lines++;
        journal->advice_lines += strstr(journal->last_line.text, "resampler.kind = fused") != NULL;
    }
}

// Ends without lock, after two changes for each fade.
static void fade_ten_times_a_second(struct journal *journal, int fades)
{
    for (int fade = 0; fade < fades; fade++) {
        journal->status.channels[0].locked = true;
        advance(journal, 0.05, false);
        journal->status.channels[0].locked = false;
        journal->status.channels[0].lock_losses++;
        advance(journal, 0.05, false);
    }
}

static void an_input_that_cannot_be_reached_is_logged_by_its_endpoint(void **state)
{
    (void)state;
    struct journal journal = {
        .status.input = {.endpoint = "ipc://in", .stream.is_unreachable = true}};
    advance(&journal, 1, false);
    advance(&journal, 1, false);
    assert_non_null(strstr(journal.last_line.text, "input: cannot connect to ipc://in"));
    journal.status.input.stream.is_unreachable = false;
    advance(&journal, 1, false);
    assert_string_equal(journal.last_line.text, "input: connected to ipc://in");
    assert_int_equal(journal.lines, 2);
}

static void a_steady_state_is_logged_once(void **state)
{
    (void)state;
    struct journal journal = {0};
    advance(&journal, 1, false);
    assert_int_equal(journal.lines, 0);
    journal.status.input.state = INPUT_STREAMING;
    for (int second = 0; second < 100; second++)
        advance(&journal, 1, false);
    assert_int_equal(journal.lines, 1);
    assert_string_equal(journal.last_line.text, "input: streaming");
}

static void flapping_is_limited_and_its_end_is_told(void **state)
{
    (void)state;
    struct journal journal = {0};
    fade_ten_times_a_second(&journal, 650);
    assert_in_range(journal.lines, 6, 12);
    advance(&journal, 10, false);
    assert_non_null(strstr(journal.last_line.text, "main: lock lost"));
    assert_int_equal(journal.lines + journal.suppressed, 2 * 650);
}

static void one_topic_does_not_silence_another(void **state)
{
    (void)state;
    struct journal journal = {0};
    fade_ten_times_a_second(&journal, 20);
    journal.status.channels[0].resampler = journal.status.channels[1].resampler = RESAMPLER_FUSED;
    journal.status.input.dropped_samples = 5;
    advance(&journal, 0.1, false);
    assert_non_null(strstr(journal.last_line.text, "dropping samples"));
    advance(&journal, 3, false);
    assert_non_null(strstr(journal.last_line.text, "5 samples lost"));
}

static void stopping_brings_out_what_was_held_back(void **state)
{
    (void)state;
    struct journal journal = {0};
    fade_ten_times_a_second(&journal, 20);
    advance(&journal, 0, true);
    assert_int_equal(journal.lines + journal.suppressed, 2 * 20);
}

static void one_channel_does_not_silence_another(void **state)
{
    (void)state;
    struct journal journal = {0};
    fade_ten_times_a_second(&journal, 20);
    journal.status.channels[1].locked = true;
    advance(&journal, 0.1, false);
    assert_non_null(strstr(journal.last_line.text, "spare: locked"));
}

static void run_spare_at(struct journal *journal, double load, int tenths_of_a_second)
{
    journal->status.input.state = INPUT_STREAMING;
    journal->status.channels[0].load = 0.3;
    journal->status.channels[1].load = load;
    for (int step = 0; step < tenths_of_a_second; step++)
        advance(journal, 0.1, false);
}

static void a_lasting_load_near_1_gets_advice_once(void **state)
{
    (void)state;
    struct journal journal = {0};
    run_spare_at(&journal, 0.85, 50);
    run_spare_at(&journal, 3, 5);
    run_spare_at(&journal, 0.85, 5);
    assert_int_equal(journal.advice_lines, 0);
    for (int cycle = 0; cycle < 10; cycle++) {
        run_spare_at(&journal, 0.95, 20);
        run_spare_at(&journal, 0.85, 20);
    }
    assert_int_equal(journal.advice_lines, 1);
    assert_non_null(strstr(journal.last_line.text, "spare: cannot keep up (load 0.95)"));
}

static void drops_get_advice_for_the_busiest_channel(void **state)
{
    (void)state;
    struct journal journal = {0};
    journal.status.input.dropped_samples = 5;
    run_spare_at(&journal, 0.6, 1);
    assert_int_equal(journal.advice_lines, 1);
    assert_non_null(strstr(journal.last_line.text, "spare: cannot keep up"));
}

static void advice_is_limited_and_only_for_liquid(void **state)
{
    (void)state;
    for (int is_fused = 0; is_fused <= 1; is_fused++) {
        struct journal journal = {0};
        journal.status.channels[1].resampler = is_fused ? RESAMPLER_FUSED : RESAMPLER_LIQUID;
        for (int overload = 0; overload < 30; overload++) {
            run_spare_at(&journal, 0.1, 5);
            run_spare_at(&journal, 2, 15);
        }
        assert_in_range(journal.advice_lines, is_fused ? 0 : 6, is_fused ? 0 : 12);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_input_that_cannot_be_reached_is_logged_by_its_endpoint),
        cmocka_unit_test(a_steady_state_is_logged_once),
        cmocka_unit_test(flapping_is_limited_and_its_end_is_told),
        cmocka_unit_test(one_topic_does_not_silence_another),
        cmocka_unit_test(stopping_brings_out_what_was_held_back),
        cmocka_unit_test(one_channel_does_not_silence_another),
        cmocka_unit_test(a_lasting_load_near_1_gets_advice_once),
        cmocka_unit_test(drops_get_advice_for_the_busiest_channel),
        cmocka_unit_test(advice_is_limited_and_only_for_liquid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
