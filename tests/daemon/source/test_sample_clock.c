// The time of a live stream, from senders that pause, stall, drift and jitter. The clocks are the
// test's own.
#include "tests/support/check.h"

#include <limits.h>
#include <stdlib.h>

#include "daemon/source/rx_time.h"
#include "daemon/source/sample_clock.h"

enum {
    MESSAGE_SAMPLES = 20000
};
static const double RATE_HZ = 1e6, MESSAGE_S = 0.02;
static const int64_t HOST_NS = 1741955696 * NS_PER_S, OTHER_NS = 1700000000 * NS_PER_S;

struct simulation {
    struct input_config input;
    struct sample_clock clock;
    uint64_t seed, next_sample;
    struct source_block next;
    double taken_s;  // when the radio takes the next sample
    double now_s;    // at the receiver
    double jitter_s; // of the way between the two
};

static int set_up(void **state)
{
    struct simulation *simulation = *state = calloc(1, sizeof *simulation);
    struct error error;
    simulation->input.sample_rate_hz = RATE_HZ;
    simulation->next.is_restart = true;
    simulation->clock.timeline =
        timeline_create((struct anchor){.sample_rate_hz = RATE_HZ}, 4096, &error);
    sample_clock_take_settings(&simulation->clock, &simulation->input, 0);
    return 0;
}

static int tear_down(void **state)
{
    struct simulation *simulation = *state;
    timeline_destroy(simulation->clock.timeline);
    free(simulation);
    return 0;
}

static int64_t time_ns_of(const struct simulation *simulation, uint64_t sample)
{
    return timeline_at(simulation->clock.timeline, (double)sample).utc_ns;
}

// The receiver waits for it, unless it is already due.
static void receive(struct simulation *simulation, double due_s)
{
    if (due_s > simulation->now_s)
        sample_clock_note_idle(&simulation->clock, due_s, simulation->next_sample);
    simulation->now_s = fmax(due_s, simulation->now_s + 1e-5);
    simulation->next.arrival =
        (struct arrival){HOST_NS + llround(simulation->now_s * 1e9), simulation->now_s};
    simulation->next.arrived_samples = MESSAGE_SAMPLES;
    sample_clock_take_block(&simulation->clock, &simulation->next, simulation->next_sample);
    simulation->next = (struct source_block){0};
    simulation->next_sample += MESSAGE_SAMPLES;
}

// So many seconds of samples, from a radio that takes them at `speed` times the set rate.
static void stream(struct simulation *simulation, double seconds, double speed)
{
    for (long left = lround(seconds / MESSAGE_S); left > 0; left--) {
        simulation->taken_s += MESSAGE_S / speed;
        receive(simulation, simulation->taken_s + draw(&simulation->seed, 0, simulation->jitter_s));
    }
}

static double error_s(const struct simulation *simulation, int64_t origin_ns)
{
    return (double)(time_ns_of(simulation, simulation->next_sample) - origin_ns) / 1e9 -
           simulation->taken_s;
}

static void use_start_time(struct simulation *simulation)
{
    simulation->input.start_time = (struct optional_time){true, OTHER_NS};
    sample_clock_take_settings(&simulation->clock, &simulation->input, 0);
}

static void assert_follows_the_count(const struct simulation *simulation)
{
    assert_int_equal(timeline_next_anchor(simulation->clock.timeline, 0), UINT64_MAX);
}

static void a_pause_is_made_up_for_from_its_first_sample_on(void **state)
{
    struct simulation *simulation = *state;
    static const double pauses_s[] = {0.3, 3, 86400};
    for (size_t index = 0; index < COUNT_OF(pauses_s); index++) {
        stream(simulation, 1, 1);
        const uint64_t resumed = simulation->next_sample;
        simulation->taken_s += pauses_s[index];
        stream(simulation, MESSAGE_S, 1);
        assert_true(simulation->clock.pause.holds_samples);
        stream(simulation, 0.12, 1);
        assert_false(simulation->clock.pause.holds_samples);
        assert_near(time_ns_of(simulation, resumed) - time_ns_of(simulation, resumed - 1),
                    pauses_s[index] * 1e9, 2e3);
        assert_near(error_s(simulation, HOST_NS), 0, 1e-6);
    }
}

static void a_short_pause_and_one_that_could_not_be_waited_out_show_later(void **state)
{
    struct simulation *simulation = *state;
    stream(simulation, 1, 1);
    simulation->taken_s += 0.15;
    stream(simulation, 4, 1);
    assert_near(error_s(simulation, HOST_NS), 0, 1e-6);
    simulation->taken_s += 5;
    stream(simulation, MESSAGE_S, 1);
    sample_clock_release_samples(&simulation->clock);
    stream(simulation, 0.2, 1);
    assert_near(error_s(simulation, HOST_NS), 0, 1e-6);
}

static void a_sender_that_is_held_back_or_is_a_file_keeps_to_its_count(void **state)
{
    struct simulation *simulation = *state;
    stream(simulation, 60, 20);
    for (int message = 0; message < 1000; message++) {
        sample_clock_note_held_back(&simulation->clock, simulation->now_s + 0.5,
                                    simulation->next_sample);
        receive(simulation, simulation->now_s + 0.501);
    }
    assert_follows_the_count(simulation);
}

static void jitter_on_the_way_does_not_move_the_time(void **state)
{
    struct simulation *simulation = *state;
    stream(simulation, MESSAGE_S, 1);
    simulation->jitter_s = 0.02;
    stream(simulation, 600, 1);
    assert_follows_the_count(simulation);
}

static void the_hosts_time_stays_true_as_the_radio_drifts_and_never_steps_back(void **state)
{
    struct simulation *simulation = *state;
    static const double drifts[] = {50e-6, -50e-6, 0.01, -0.01, 0.1, 0};
    simulation->jitter_s = 0.01;
    for (size_t index = 0; index < COUNT_OF(drifts); index++) {
        for (int message = 0; message < 50000; message++) {
            const uint64_t first = simulation->next_sample;
            stream(simulation, MESSAGE_S, 1 + drifts[index]);
            assert_true(first == 0 ||
                        time_ns_of(simulation, first) > time_ns_of(simulation, first - 1));
            if (message > 1000)
                assert_near(error_s(simulation, HOST_NS), 0, 0.008 + 5 * fabs(drifts[index]));
        }
    }
}

static void a_backlog_at_the_start_is_slewed_out(void **state)
{
    struct simulation *simulation = *state;
    simulation->now_s = 5;
    stream(simulation, 60, 1);
    assert_near(error_s(simulation, HOST_NS), 0, 0.005);
}

static void a_start_time_counts_a_live_senders_pause_and_any_restart(void **state)
{
    struct simulation *simulation = *state;
    use_start_time(simulation);
    stream(simulation, 1, 1);
    simulation->taken_s += 3;
    stream(simulation, 1, 1);
    assert_near(error_s(simulation, OTHER_NS), 0, 1e-6);
    simulation->taken_s += 7;
    simulation->next.is_restart = true;
    stream(simulation, 1, 1);
    assert_near(error_s(simulation, OTHER_NS), 0, 1e-6);
}

static void a_start_time_counts_no_wait_between_the_parts_of_a_file(void **state)
{
    struct simulation *simulation = *state;
    use_start_time(simulation);
    for (int part = 0; part < 10; part++) {
        stream(simulation, 0.2, 100);
        simulation->taken_s += 1;
    }
    assert_follows_the_count(simulation);
}

// A stall of the network, after which the backlog comes that fast, for so many messages at most.
static void stall(struct simulation *simulation, double seconds, double speed, int messages)
{
    for (double due_s = simulation->now_s + seconds;
         due_s > simulation->taken_s && messages-- > 0;) {
        simulation->taken_s += MESSAGE_S;
        due_s += MESSAGE_S / speed;
        receive(simulation, fmax(due_s, simulation->taken_s));
    }
}

static void assert_no_stall_moves_the_time(struct simulation *simulation)
{
    static const double speeds[] = {1000, 3, 1.1, 1.03};
    for (size_t index = 0; index < COUNT_OF(speeds); index++) {
        stream(simulation, 3, 1);
        stall(simulation, 2, speeds[index], INT_MAX);
        stream(simulation, 3, 1);
        stall(simulation, 1, 100, 2);
        stall(simulation, 0.25, speeds[index], INT_MAX);
    }
    stream(simulation, 3, 1);
    assert_follows_the_count(simulation);
}

static void a_backlog_is_no_pause_though_it_clears_slowly_or_stalls_again(void **state)
{
    assert_no_stall_moves_the_time(*state);
}

static void nor_is_it_for_a_start_time(void **state)
{
    use_start_time(*state);
    assert_no_stall_moves_the_time(*state);
}

// Stalls of these kinds look like pauses at first.
static void stall_like_a_pause(struct simulation *simulation, int kind)
{
    stream(simulation, 3, 1);
    stall(simulation, 1, kind == 0 ? 100 : kind == 1 ? 1.01 : 1, kind == 1 ? INT_MAX : 20);
    stall(simulation, 0.25, 100, INT_MAX);
    stream(simulation, 20, 1);
}

static void a_start_time_takes_back_a_backlog_and_keeps_a_pause(void **state)
{
    struct simulation *simulation = *state;
    use_start_time(simulation);
    for (int kind = 0; kind < 6; kind++) {
        stall_like_a_pause(simulation, kind % 3);
        assert_near(error_s(simulation, OTHER_NS), 0, kind < 3 ? 1e-6 : 0.015);
        simulation->taken_s += kind == 2 ? 5 : 0;
    }
}

static void the_hosts_time_slews_a_backlog_out(void **state)
{
    struct simulation *simulation = *state;
    for (int kind = 0; kind < 3; kind++) {
        stall_like_a_pause(simulation, kind);
        assert_near(error_s(simulation, HOST_NS), 0, 0.005);
    }
    for (uint64_t first = MESSAGE_SAMPLES; first < simulation->next_sample;
         first += MESSAGE_SAMPLES)
        assert_true(time_ns_of(simulation, first) > time_ns_of(simulation, first - 1));
}

static void a_start_time_counts_short_and_early_pauses(void **state)
{
    struct simulation *simulation = *state;
    use_start_time(simulation);
    static const struct {
        double before_s, pause_s, after_s;
    } pauses[] = {{0.06, 1, 3.2}, {0, 0.2, 0.2}, {0.1, 0.2, 0.2}, {0.5, 0.05, 3.2}, {0, 0.02, 3.2}};
    for (size_t index = 0; index < COUNT_OF(pauses); index++) {
        stream(simulation, pauses[index].before_s, 1);
        simulation->taken_s += pauses[index].pause_s;
        stream(simulation, pauses[index].after_s, 1);
        assert_near(error_s(simulation, OTHER_NS), 0, 1e-3);
    }
}

static void a_start_time_keeps_to_its_count_through_drift_and_jitter(void **state)
{
    struct simulation *simulation = *state;
    use_start_time(simulation);
    simulation->jitter_s = 0.05;
    stream(simulation, 1000, 1 - 100e-6);
    stream(simulation, 1000, 1 + 100e-6);
    simulation->jitter_s = 0;
    stream(simulation, 100, 0.997);
    assert_follows_the_count(simulation);
}

static void the_hosts_time_goes_on_for_a_sender_that_turns_to_bursts(void **state)
{
    struct simulation *simulation = *state;
    stream(simulation, 1, 1);
    for (int burst = 0; burst < 3; burst++) {
        simulation->taken_s += 1;
        stream(simulation, MESSAGE_S, 1);
    }
    sample_clock_note_idle(&simulation->clock, simulation->now_s + 0.2, simulation->next_sample);
    assert_near(error_s(simulation, HOST_NS), 0, 1e-6);
}

static void no_arrival_moves_a_radios_time(void **state)
{
    struct simulation *simulation = *state;
    simulation->next.radio_time = (struct optional_time){true, OTHER_NS};
    for (int kind = 0; kind < 3; kind++) {
        stall_like_a_pause(simulation, kind);
        simulation->taken_s += 3;
        stream(simulation, MESSAGE_S, 1);
        assert_false(simulation->clock.pause.holds_samples);
    }
    assert_follows_the_count(simulation);
}

static void a_radios_clock_that_was_never_set_is_not_believed(void **state)
{
    struct simulation *simulation = *state;
    static const int64_t starts_s[] = {0, 86400, 315964800, 946684800, 1136073600};
    for (size_t index = 0; index < COUNT_OF(starts_s); index++) {
        simulation->next.radio_time = (struct optional_time){true, starts_s[index] * NS_PER_S};
        stream(simulation, 1, 1);
    }
    assert_follows_the_count(simulation);
    assert_near(error_s(simulation, HOST_NS), 0, 1e-6);
}

// Chapter 10's counter follows the time without the steps by which the clock was set.
static void a_restart_passes_as_time_even_where_the_source_changes(void **state)
{
    struct simulation *simulation = *state;
    simulation->next.radio_time = (struct optional_time){true, OTHER_NS};
    stream(simulation, 1, 1);
    simulation->taken_s += 4;
    simulation->next.is_restart = true;
    stream(simulation, 1, 1);
    struct timeline *timeline = simulation->clock.timeline;
    const uint64_t set_ns =
        timeline_clock_steps_ns(timeline, 2e6) - timeline_clock_steps_ns(timeline, 0);
    assert_near(time_ns_of(simulation, 2000000) - (int64_t)set_ns - OTHER_NS, 6e9, 1e3);
}

static struct anchor tag_at(uint64_t sample, double late_s)
{
    const int64_t since_ns = llround(((double)sample / RATE_HZ + late_s) * 1e9);
    return (struct anchor){sample, OTHER_NS + since_ns, RATE_HZ, TIME_RADIO};
}

static void tags_that_jitter_soon_invent_no_loss_and_still_show_a_true_one(void **state)
{
    (void)state;
    static const double jitters_s[] = {1e-4, 4e-3, 0.05};
    int spoilt_streams = 0;
    for (uint64_t seed = 0, run = 0; run < 300; run++) {
        const double jitter_s = jitters_s[run % COUNT_OF(jitters_s)];
        struct rx_time tags = {0};
        uint64_t counted = 0, late_losses = 0;
        for (uint64_t number = 0; number < 200; number++) {
            const double lost_s = number < 100 ? 0 : 5 * jitter_s;
            struct anchor tag = tag_at(number * MESSAGE_SAMPLES, lost_s + draw(&seed, 0, jitter_s));
            tag.sample += counted;
            const uint64_t lost = rx_time_take(&tags, tag);
            counted += lost;
            if (number == 100)
                assert_near(lost, lost_s * RATE_HZ, jitter_s * RATE_HZ);
            late_losses += number > 8 && number != 100 && lost > 0;
            assert_near(anchor_moved(tags.reference, tags.latest.sample).utc_ns - tag.utc_ns, 0,
                        3e9 * jitter_s);
        }
        spoilt_streams += late_losses > 0;
    }
    assert_in_range(spoilt_streams, 0, 3);
}

static void a_clock_that_is_set_back_a_little_hides_no_later_overflow(void **state)
{
    (void)state;
    struct rx_time tags = {0};
    rx_time_take(&tags, tag_at(0, 0));
    assert_int_equal(rx_time_take(&tags, tag_at(1000000, -0.1)), 0);
    assert_int_equal(tags.reference.utc_ns, tags.latest.utc_ns);
    assert_int_equal(rx_time_take(&tags, tag_at(600000000, -0.099)), 1000);
}

// The messages are of any length, and the tags are rounded to whole samples.
static void tags_that_drift_invent_no_loss_and_still_show_a_true_one(void **state)
{
    (void)state;
    static const double drifts[] = {20e-6, 200e-6, 900e-6, -200e-6};
    for (uint64_t seed = 0, run = 0; run < 100; run++) {
        const double drift = drifts[run % COUNT_OF(drifts)];
        struct anchor all[201];
        for (uint64_t number = 0, sample = 0; number < COUNT_OF(all); number++) {
            const double late_samples = round(drift * (double)sample) + (number < 100 ? 0 : 300);
            all[number] = tag_at(sample, late_samples / RATE_HZ);
            sample += (uint64_t)draw(&seed, 10000, 30000);
        }
        struct rx_time tags = {0};
        for (uint64_t number = 0, counted = 0; number < 200; number++) {
            if (rx_time_are_new(&tags))
                rx_time_look_ahead(&tags, &all[number], 2);
            all[number].sample += counted;
            const uint64_t lost = rx_time_take(&tags, all[number]);
            assert_near(lost, number == 100 ? 300 : 0, number == 100 ? 30 : 0);
            assert_near(anchor_moved(tags.reference, tags.latest.sample).utc_ns, all[number].utc_ns,
                        1e7);
            counted += lost;
        }
    }
}

static void overflows_that_recur_are_no_drift(void **state)
{
    (void)state;
    static const struct {
        uint64_t since, lost;
    } overflows[] = {{9000000, 900}, {20000000, 900}, {1000000, 95}, {10000, 50}, {10000, 50}};
    struct rx_time tags = {0};
    rx_time_take(&tags, tag_at(0, 0));
    for (size_t index = 0; index < COUNT_OF(overflows); index++) {
        const struct anchor tag = tag_at(tags.latest.sample + overflows[index].since,
                                         (double)overflows[index].lost / RATE_HZ);
        assert_int_equal(rx_time_take(&tags, tag), overflows[index].lost);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TRIAL(a_pause_is_made_up_for_from_its_first_sample_on),
        WITH_TRIAL(a_short_pause_and_one_that_could_not_be_waited_out_show_later),
        WITH_TRIAL(a_sender_that_is_held_back_or_is_a_file_keeps_to_its_count),
        WITH_TRIAL(jitter_on_the_way_does_not_move_the_time),
        WITH_TRIAL(the_hosts_time_stays_true_as_the_radio_drifts_and_never_steps_back),
        WITH_TRIAL(a_backlog_at_the_start_is_slewed_out),
        WITH_TRIAL(a_start_time_counts_a_live_senders_pause_and_any_restart),
        WITH_TRIAL(a_start_time_counts_no_wait_between_the_parts_of_a_file),
        WITH_TRIAL(a_backlog_is_no_pause_though_it_clears_slowly_or_stalls_again),
        WITH_TRIAL(nor_is_it_for_a_start_time),
        WITH_TRIAL(a_start_time_takes_back_a_backlog_and_keeps_a_pause),
        WITH_TRIAL(the_hosts_time_slews_a_backlog_out),
        WITH_TRIAL(a_start_time_counts_short_and_early_pauses),
        WITH_TRIAL(a_start_time_keeps_to_its_count_through_drift_and_jitter),
        WITH_TRIAL(the_hosts_time_goes_on_for_a_sender_that_turns_to_bursts),
        WITH_TRIAL(no_arrival_moves_a_radios_time),
        WITH_TRIAL(a_radios_clock_that_was_never_set_is_not_believed),
        WITH_TRIAL(a_restart_passes_as_time_even_where_the_source_changes),
        cmocka_unit_test(tags_that_jitter_soon_invent_no_loss_and_still_show_a_true_one),
        cmocka_unit_test(tags_that_drift_invent_no_loss_and_still_show_a_true_one),
        cmocka_unit_test(overflows_that_recur_are_no_drift),
        cmocka_unit_test(a_clock_that_is_set_back_a_little_hides_no_later_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
