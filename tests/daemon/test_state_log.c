// Logging changes of state at a limited rate.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

#include "daemon/service/state_log.h"

struct journal {
    struct state_log log;
    struct status status;
    struct phrase last_line;
    long lines, suppressed;
};

static void tick(struct journal *journal, double seconds, bool is_stopping)
{
    journal->status.uptime_s += seconds;
    journal->status.channel.name = "main";
    state_log_observe(&journal->log, &journal->status);
    while (state_log_next_line(&journal->log, is_stopping, &journal->last_line)) {
        const char *note = strstr(journal->last_line.text, "suppressed: ");
        journal->suppressed += note ? strtol(note + strlen("suppressed: "), NULL, 10) : 0;
        journal->lines++;
    }
}

// Ends without lock, after two changes for each fade.
static void fade_ten_times_a_second(struct journal *journal, int fades)
{
    for (int fade = 0; fade < fades; fade++) {
        journal->status.channel.locked = true;
        tick(journal, 0.05, false);
        journal->status.channel.locked = false;
        journal->status.channel.lock_losses++;
        tick(journal, 0.05, false);
    }
}

static void a_steady_state_is_logged_once(void **state)
{
    (void)state;
    struct journal journal = {0};
    tick(&journal, 1, false);
    assert_int_equal(journal.lines, 0);
    journal.status.input.state = INPUT_STREAMING;
    for (int second = 0; second < 100; second++)
        tick(&journal, 1, false);
    assert_int_equal(journal.lines, 1);
    assert_string_equal(journal.last_line.text, "input: streaming");
}

static void flapping_is_limited_and_its_end_is_told(void **state)
{
    (void)state;
    struct journal journal = {0};
    fade_ten_times_a_second(&journal, 650);
    assert_in_range(journal.lines, 6, 12);
    tick(&journal, 10, false);
    assert_non_null(strstr(journal.last_line.text, "main: lock lost"));
    assert_int_equal(journal.lines + journal.suppressed, 2 * 650);
}

static void one_topic_does_not_silence_another(void **state)
{
    (void)state;
    struct journal journal = {0};
    fade_ten_times_a_second(&journal, 20);
    journal.status.input.dropped_samples = 5;
    tick(&journal, 0.1, false);
    assert_non_null(strstr(journal.last_line.text, "dropping samples"));
    tick(&journal, 3, false);
    assert_non_null(strstr(journal.last_line.text, "5 samples lost"));
}

static void stopping_brings_out_what_was_held_back(void **state)
{
    (void)state;
    struct journal journal = {0};
    fade_ten_times_a_second(&journal, 20);
    tick(&journal, 0, true);
    assert_int_equal(journal.lines + journal.suppressed, 2 * 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_state_is_logged_once),
        cmocka_unit_test(flapping_is_limited_and_its_end_is_told),
        cmocka_unit_test(one_topic_does_not_silence_another),
        cmocka_unit_test(stopping_brings_out_what_was_held_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
