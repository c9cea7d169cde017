#include "daemon/source/dating.h"

#include <math.h>

// Beyond a network's or a scheduler's jitter; a sender that is not live has waits of its own too.
static const double SHORTEST_LIVE_PAUSE_S = 0.1, SHORTEST_PAUSE_S = 0.25;
// After a restart there is no doubt, but a smaller lag may be no more than a message's delay.
static const int64_t SHORTEST_ABSENCE_NS = NS_PER_S / 20;
// A lag stands if it falls by less than this in that time, so a backlog must come 2 % fast. One
// that has been falling must stand for longer, up to the last.
static const int64_t CLEAR_FALL_NS = NS_PER_S / 500;
static const double STANDING_S = 0.1, LONGEST_STANDING_S = 1;
// Enough to tell a sender in real time, within what the bursts of a radio's driver allow.
static const double PACING_S = 0.2, PACING_ERROR = 0.25;

static int64_t to_ns(double seconds)
{
    return llround(seconds * NS_PER_S);
}

static double duration_s(const struct dating *dating, uint64_t samples)
{
    return (double)samples / dating->host.sample_rate_hz;
}

static struct anchor *anchor_in_force(struct dating *dating)
{
    if (dating->start_time.is_set)
        return &dating->configured;
    return dating->radio.source == TIME_NONE ? &dating->host.anchor : &dating->radio;
}

// `post` is timeline_add or timeline_set.
static void post_time(struct dating *dating, uint64_t sample,
                      void (*post)(struct timeline *timeline, struct anchor anchor))
{
    const struct anchor *anchor = anchor_in_force(dating);
    if (anchor->source == TIME_NONE)
        return;
    if (sample > dating->posted_sample)
        dating->posted_sample = sample;
    post(dating->timeline, anchor_moved(*anchor, dating->posted_sample));
}

static void post_host_time(struct dating *dating, uint64_t sample)
{
    if (anchor_in_force(dating) == &dating->host.anchor)
        post_time(dating, sample, timeline_add);
}

static void change_rate(struct anchor *anchor, double sample_rate_hz, uint64_t sample)
{
    if (anchor->source == TIME_NONE || anchor->sample_rate_hz == sample_rate_hz)
        return;
    *anchor = anchor_moved(*anchor, sample);
    anchor->sample_rate_hz = sample_rate_hz;
}

void dating_take_settings(struct dating *dating, const struct input_config *input,
                          uint64_t next_sample)
{
    const double rate_hz = input->sample_rate_hz;
    if (!dating->start_time.is_set || dating->start_time.utc_ns != input->start_time.utc_ns) {
        dating->configured = (struct anchor){0, input->start_time.utc_ns, rate_hz, TIME_CONFIGURED};
        dating->absence = (struct absence){0};
    }
    dating->start_time = input->start_time;
    if (dating->host.sample_rate_hz != rate_hz) {
        change_rate(&dating->configured, rate_hz, next_sample);
        change_rate(&dating->radio, rate_hz, next_sample);
        change_rate(&dating->host.anchor, rate_hz, next_sample);
        dating->host.sample_rate_hz = rate_hz;
        dating->absence = (struct absence){0};
        dating->has_host_time = dating->pause.is_open = false; // the old rate may have been wrong
    }
    dating_release_samples(dating);
    post_time(dating, next_sample, timeline_set);
}

// The host's time moves on by the lag. The start time does by no more than the silence, since the
// host's clock may have been set meanwhile.
static void make_up_time(struct dating *dating, uint64_t sample, int64_t lag_ns, int64_t silence_ns)
{
    const int64_t away_ns = lag_ns < silence_ns ? lag_ns : silence_ns;
    clock_servo_resume(&dating->host, sample, lag_ns);
    absence_resume(&dating->absence, (double)away_ns / NS_PER_S);
    dating->configured.utc_ns += away_ns;
    dating->pace.is_begun = false;
    post_time(dating, sample, timeline_add);
}

static void close_pause(struct dating *dating)
{
    dating->pause.is_open = dating->pause.holds_samples = false;
}

static void take_time_tag(struct dating *dating, int64_t utc_ns, uint64_t sample)
{
    const bool is_utc = rx_time_is_utc(utc_ns);
    dating->radio = (struct anchor){sample, utc_ns, dating->host.sample_rate_hz,
                                    is_utc ? TIME_RADIO : TIME_NONE};
    if (is_utc || !dating->pause.is_open)
        post_time(dating, sample, timeline_set);
}

// A second silence before the verdict begins it anew. A sender that goes on like that is not live.
static void suspect_pause(struct dating *dating, uint64_t sample, int64_t lag_ns, double silence_s,
                          double now_s)
{
    const struct suspected_pause earlier = dating->pause;
    dating->is_live &= !earlier.is_open;
    dating->pause = (struct suspected_pause){
        .is_open = true,
        .holds_samples = anchor_in_force(dating) != &dating->radio,
        .first_sample = sample,
        .first_s = now_s,
        .silence_ns = to_ns(silence_s),
        .least_lag_ns = lag_ns,
        .standing_lag_ns = lag_ns,
        .standing_since_s = now_s,
    };
}

static void follow_pause(struct suspected_pause *pause, int64_t lag_ns, double silence_s,
                         double now_s)
{
    if (lag_ns < pause->least_lag_ns)
        pause->least_lag_ns = lag_ns;
    // A silence that was not noted as idle was our own, and has left another backlog.
    if (lag_ns < pause->standing_lag_ns - CLEAR_FALL_NS || silence_s >= STANDING_S) {
        pause->standing_lag_ns = lag_ns;
        pause->standing_since_s = now_s;
    }
}

static void follow_pace(struct dating *dating, uint64_t end_sample, double now_s)
{
    struct pace *pace = &dating->pace;
    if (!pace->is_begun)
        *pace = (struct pace){true, end_sample, now_s};
    const double sent_s = duration_s(dating, end_sample - pace->first_sample);
    const double passed_s = now_s - pace->first_s;
    if (fmax(sent_s, passed_s) >= PACING_S)
        dating->is_live = fabs(sent_s - passed_s) < PACING_ERROR * passed_s;
}

static void follow_absence(struct dating *dating, uint64_t sample, double now_s, double overdue_s)
{
    const double lag_s = now_s - duration_s(dating, dating->end_sample);
    const double step_s = absence_observe(&dating->absence, now_s, lag_s, overdue_s);
    dating->configured.utc_ns += to_ns(step_s);
    if (step_s != 0 && dating->start_time.is_set)
        post_time(dating, sample, timeline_add);
}

// The radio's time ends here, but only after the absence has passed on it too.
static void take_restart(struct dating *dating, uint64_t sample, int64_t lag_ns, int64_t silence_ns)
{
    close_pause(dating);
    if (lag_ns >= SHORTEST_ABSENCE_NS) {
        dating->radio.utc_ns += lag_ns < silence_ns ? lag_ns : silence_ns;
        make_up_time(dating, sample, lag_ns, silence_ns);
    }
    dating->radio.source = TIME_NONE;
    post_time(dating, sample, timeline_set);
}

static void take_arrival(struct dating *dating, const struct stream_piece *piece, uint64_t sample)
{
    const struct arrival arrival = piece->arrival;
    const uint64_t end_sample = sample + piece->samples_to_message_end;
    const double now_s = arrival.steady_s, silence_s = fmax(now_s - dating->silent_since_s, 0);
    const double sent_s = duration_s(dating, end_sample) - duration_s(dating, dating->end_sample);
    const double overdue_s = dating->has_host_time ? silence_s - sent_s : 0;
    dating->silent_since_s = fmax(dating->silent_since_s, now_s);
    dating->end_sample = end_sample;
    if (!dating->has_host_time) {
        dating->host.anchor =
            (struct anchor){end_sample, arrival.utc_ns, dating->host.sample_rate_hz, TIME_HOST};
        clock_servo_resume(&dating->host, sample, 0);
        dating->has_host_time = true;
        post_time(dating, sample, timeline_set);
    }

    const int64_t lag_ns = clock_servo_lag_ns(&dating->host, end_sample, arrival.utc_ns);
    const double shortest_s = dating->is_live ? SHORTEST_LIVE_PAUSE_S : SHORTEST_PAUSE_S;
    if (piece->begins_anew)
        take_restart(dating, sample, lag_ns, to_ns(silence_s));
    else if (lag_ns < to_ns(shortest_s))
        close_pause(dating);
    else if (overdue_s >= shortest_s)
        suspect_pause(dating, sample, lag_ns, silence_s, now_s);
    else if (dating->pause.is_open)
        follow_pause(&dating->pause, lag_ns, silence_s, now_s);

    follow_absence(dating, sample, now_s, overdue_s);
    if (dating->pause.is_open || piece->begins_anew)
        return;
    follow_pace(dating, end_sample, now_s);
    if (clock_servo_observe(&dating->host, sample, end_sample, arrival.utc_ns))
        post_host_time(dating, sample);
}

void dating_take_piece(struct dating *dating, const struct stream_piece *piece,
                       uint64_t next_sample)
{
    take_arrival(dating, piece, next_sample);
    if (piece->radio_time.is_set)
        take_time_tag(dating, piece->radio_time.utc_ns, next_sample);
}

// A live sender that brings much less than real time is still stalled. A recording that is pushed
// in with waits has no time of its own to lose.
void dating_note_idle(struct dating *dating, double now_s, uint64_t next_sample)
{
    const struct suspected_pause *pause = &dating->pause;
    const double fallen_s = pause->standing_since_s - pause->first_s;
    if (!pause->is_open ||
        now_s - pause->standing_since_s < fmin(fmax(STANDING_S, fallen_s / 2), LONGEST_STANDING_S))
        return;
    if (dating->is_live && duration_s(dating, dating->end_sample - pause->first_sample) <
                               (now_s - pause->first_s) / 2) {
        dating_release_samples(dating);
        return;
    }
    make_up_time(dating, pause->holds_samples ? pause->first_sample : next_sample,
                 pause->least_lag_ns, dating->is_live ? pause->silence_ns : 0);
    close_pause(dating);
}

void dating_note_held_back(struct dating *dating, double now_s, uint64_t next_sample)
{
    dating->silent_since_s = now_s;
    dating->pace.is_begun = dating->is_live = false;
    close_pause(dating);
    absence_excuse(&dating->absence);
    const bool was_slewing = dating->host.anchor.sample_rate_hz != dating->host.sample_rate_hz;
    clock_servo_resume(&dating->host, next_sample, 0);
    if (was_slewing)
        post_host_time(dating, next_sample);
}

void dating_release_samples(struct dating *dating)
{
    dating->pause.holds_samples = false;
}
