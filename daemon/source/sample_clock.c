#include "daemon/source/sample_clock.h"

#include <math.h>

#include "daemon/source/rx_time.h"

// The shortest silences that are taken for a pause at once. The first is beyond a network's or a
// scheduler's jitter. The second is for a sender that does not run in real time, and has waits of
// its own too.
static const double SHORTEST_LIVE_PAUSE_S = 0.1, SHORTEST_PAUSE_S = 0.25;
// A restart is certainly a pause, but a smaller lag than this may be only one message's delay.
static const int64_t SHORTEST_RESTART_GAP_NS = NS_PER_S / 20;
// A lag is steady if it falls by less than 2 ms in 0.1 s, so a backlog is noticed if it comes at
// least 2 % fast. A lag that has been falling must be steady for half as long as it fell, but for
// no more than a second.
static const int64_t CLEAR_FALL_NS = NS_PER_S / 500;
static const double STEADY_S = 0.1, LONGEST_STEADY_S = 1;
// A sender runs in real time if its speed over at least 0.2 s is within 25 % of that. The margin
// allows for the bursts in which a radio's driver delivers.
static const double PACING_S = 0.2, PACING_ERROR = 0.25;

static int64_t to_ns(double seconds)
{
    return llround(seconds * NS_PER_S);
}

static double duration_s(const struct sample_clock *clock, uint64_t samples)
{
    return (double)samples / clock->host.sample_rate_hz;
}

static struct anchor *anchor_in_force(struct sample_clock *clock)
{
    if (clock->start_time.is_set)
        return &clock->configured;
    return clock->radio.source == TIME_NONE ? &clock->host.anchor : &clock->radio;
}

// Puts the time of that sample on the timeline. `post` is timeline_add or timeline_set.
static void post_time(struct sample_clock *clock, uint64_t sample,
                      void (*post)(struct timeline *timeline, struct anchor anchor))
{
    const struct anchor *anchor = anchor_in_force(clock);
    if (anchor->source == TIME_NONE)
        return;
    if (sample > clock->posted_sample)
        clock->posted_sample = sample;
    post(clock->timeline, anchor_moved(*anchor, clock->posted_sample));
}

static void post_host_time(struct sample_clock *clock, uint64_t sample)
{
    if (anchor_in_force(clock) == &clock->host.anchor)
        post_time(clock, sample, timeline_add);
}

static void change_rate(struct anchor *anchor, double sample_rate_hz, uint64_t sample)
{
    if (anchor->source == TIME_NONE || anchor->sample_rate_hz == sample_rate_hz)
        return;
    *anchor = anchor_moved(*anchor, sample);
    anchor->sample_rate_hz = sample_rate_hz;
}

void sample_clock_take_settings(struct sample_clock *clock, const struct input_config *input,
                                uint64_t next_sample)
{
    const double rate_hz = input->sample_rate_hz;
    if (!clock->start_time.is_set || clock->start_time.utc_ns != input->start_time.utc_ns) {
        clock->configured = (struct anchor){0, input->start_time.utc_ns, rate_hz, TIME_CONFIGURED};
        clock->pauses = (struct pause_tracker){0};
    }
    clock->start_time = input->start_time;
    if (clock->host.sample_rate_hz != rate_hz) {
        change_rate(&clock->configured, rate_hz, next_sample);
        change_rate(&clock->radio, rate_hz, next_sample);
        change_rate(&clock->host.anchor, rate_hz, next_sample);
        clock->host.sample_rate_hz = rate_hz;
        clock->pauses = (struct pause_tracker){0};
        clock->has_host_time = clock->pause.is_open = false; // the old rate may have been wrong
    }
    sample_clock_release_samples(clock);
    post_time(clock, next_sample, timeline_set);
}

// Adds a pause to the time. The host's time moves on by the whole lag. The time that is counted
// from input.start_time moves by no more than the silence, since the host's clock may have been
// set.
static void make_up_time(struct sample_clock *clock, uint64_t sample, int64_t lag_ns,
                         int64_t silence_ns)
{
    const int64_t paused_ns = lag_ns < silence_ns ? lag_ns : silence_ns;
    clock_servo_resume(&clock->host, sample, lag_ns);
    pause_tracker_resume(&clock->pauses, (double)paused_ns / NS_PER_S);
    clock->configured.utc_ns += paused_ns;
    clock->pace.is_begun = false;
    post_time(clock, sample, timeline_add);
}

static void close_pause(struct sample_clock *clock)
{
    clock->pause.is_open = clock->pause.holds_samples = false;
}

static void take_time_tag(struct sample_clock *clock, int64_t utc_ns, uint64_t sample)
{
    const bool is_utc = rx_time_is_utc(utc_ns);
    clock->radio = (struct anchor){sample, utc_ns, clock->host.sample_rate_hz,
                                   is_utc ? TIME_RADIO : TIME_NONE};
    if (is_utc || !clock->pause.is_open)
        post_time(clock, sample, timeline_set);
}

// A second silence before the decision starts it again, and shows that the sender does not run in
// real time.
static void suspect_pause(struct sample_clock *clock, uint64_t sample, int64_t lag_ns,
                          double silence_s, double now_s)
{
    const struct suspected_pause earlier = clock->pause;
    clock->is_real_time &= !earlier.is_open;
    clock->pause = (struct suspected_pause){
        .is_open = true,
        .holds_samples = anchor_in_force(clock) != &clock->radio,
        .first_sample = sample,
        .first_s = now_s,
        .silence_ns = to_ns(silence_s),
        .least_lag_ns = lag_ns,
        .steady_lag_ns = lag_ns,
        .steady_since_s = now_s,
    };
}

static void follow_pause(struct suspected_pause *pause, int64_t lag_ns, double silence_s,
                         double now_s)
{
    if (lag_ns < pause->least_lag_ns)
        pause->least_lag_ns = lag_ns;
    // A silence in which we were never idle was our own delay, and has left another backlog.
    if (lag_ns < pause->steady_lag_ns - CLEAR_FALL_NS || silence_s >= STEADY_S) {
        pause->steady_lag_ns = lag_ns;
        pause->steady_since_s = now_s;
    }
}

static void follow_pace(struct sample_clock *clock, uint64_t end_sample, double now_s)
{
    struct pace *pace = &clock->pace;
    if (!pace->is_begun)
        *pace = (struct pace){true, end_sample, now_s};
    const double sent_s = duration_s(clock, end_sample - pace->first_sample);
    const double passed_s = now_s - pace->first_s;
    if (fmax(sent_s, passed_s) >= PACING_S)
        clock->is_real_time = fabs(sent_s - passed_s) < PACING_ERROR * passed_s;
}

static void track_pauses(struct sample_clock *clock, uint64_t sample, double now_s,
                         double overdue_s)
{
    const double lag_s = now_s - duration_s(clock, clock->end_sample);
    const double step_s = pause_tracker_observe(&clock->pauses, now_s, lag_s, overdue_s);
    clock->configured.utc_ns += to_ns(step_s);
    if (step_s != 0 && clock->start_time.is_set)
        post_time(clock, sample, timeline_add);
}

// A restart ends the radio's time. The gap is first added to it, so that the timeline shows the gap
// as time that passed, and not as a setting of the clock.
static void take_restart(struct sample_clock *clock, uint64_t sample, int64_t lag_ns,
                         int64_t silence_ns)
{
    close_pause(clock);
    if (lag_ns >= SHORTEST_RESTART_GAP_NS) {
        clock->radio.utc_ns += lag_ns < silence_ns ? lag_ns : silence_ns;
        make_up_time(clock, sample, lag_ns, silence_ns);
    }
    clock->radio.source = TIME_NONE;
    post_time(clock, sample, timeline_set);
}

static void take_arrival(struct sample_clock *clock, const struct source_block *block,
                         uint64_t sample)
{
    const struct arrival arrival = block->arrival;
    const uint64_t end_sample = sample + block->arrived_samples;
    const double now_s = arrival.steady_s, silence_s = fmax(now_s - clock->silent_since_s, 0);
    const double sent_s = duration_s(clock, end_sample) - duration_s(clock, clock->end_sample);
    const double overdue_s = clock->has_host_time ? silence_s - sent_s : 0;
    clock->silent_since_s = fmax(clock->silent_since_s, now_s);
    clock->end_sample = end_sample;
    if (!clock->has_host_time) {
        clock->host.anchor =
            (struct anchor){end_sample, arrival.utc_ns, clock->host.sample_rate_hz, TIME_HOST};
        clock_servo_resume(&clock->host, sample, 0);
        clock->has_host_time = true;
        post_time(clock, sample, timeline_set);
    }

    const int64_t lag_ns = clock_servo_lag_ns(&clock->host, end_sample, arrival.utc_ns);
    const double shortest_s = clock->is_real_time ? SHORTEST_LIVE_PAUSE_S : SHORTEST_PAUSE_S;
    if (block->is_restart)
        take_restart(clock, sample, lag_ns, to_ns(silence_s));
    else if (lag_ns < to_ns(shortest_s))
        close_pause(clock);
    else if (overdue_s >= shortest_s)
        suspect_pause(clock, sample, lag_ns, silence_s, now_s);
    else if (clock->pause.is_open)
        follow_pause(&clock->pause, lag_ns, silence_s, now_s);

    track_pauses(clock, sample, now_s, overdue_s);
    if (clock->pause.is_open || block->is_restart)
        return;
    follow_pace(clock, end_sample, now_s);
    if (clock_servo_observe(&clock->host, sample, end_sample, arrival.utc_ns))
        post_host_time(clock, sample);
}

void sample_clock_take_block(struct sample_clock *clock, const struct source_block *block,
                             uint64_t next_sample)
{
    take_arrival(clock, block, next_sample);
    if (block->radio_time.is_set)
        take_time_tag(clock, block->radio_time.utc_ns, next_sample);
}

// A real-time sender that has brought under half of real time since the silence is still stalled.
// For any other sender, such as a recording that is sent with waits, the start time does not move.
void sample_clock_note_idle(struct sample_clock *clock, double now_s, uint64_t next_sample)
{
    const struct suspected_pause *pause = &clock->pause;
    const double fallen_s = pause->steady_since_s - pause->first_s;
    if (!pause->is_open ||
        now_s - pause->steady_since_s < fmin(fmax(STEADY_S, fallen_s / 2), LONGEST_STEADY_S))
        return;
    if (clock->is_real_time &&
        duration_s(clock, clock->end_sample - pause->first_sample) < (now_s - pause->first_s) / 2) {
        sample_clock_release_samples(clock);
        return;
    }
    make_up_time(clock, pause->holds_samples ? pause->first_sample : next_sample,
                 pause->least_lag_ns, clock->is_real_time ? pause->silence_ns : 0);
    close_pause(clock);
}

void sample_clock_note_held_back(struct sample_clock *clock, double now_s, uint64_t next_sample)
{
    clock->silent_since_s = now_s;
    clock->pace.is_begun = clock->is_real_time = false;
    close_pause(clock);
    pause_tracker_forget_delays(&clock->pauses);
    const bool was_slewing = clock->host.anchor.sample_rate_hz != clock->host.sample_rate_hz;
    clock_servo_resume(&clock->host, next_sample, 0);
    if (was_slewing)
        post_host_time(clock, next_sample);
}

void sample_clock_release_samples(struct sample_clock *clock)
{
    clock->pause.holds_samples = false;
}
