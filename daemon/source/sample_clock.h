// Gives the samples of a live source their time of day, by putting anchors on a timeline. It uses
// input.start_time if that is set, or else the radio's rx_time tags, or else the host's clock. The
// first and the last must make up for the time that the sender has paused.
//
// Samples that come late after a silence either follow a pause or are a backlog. Only the next ones
// tell which: a backlog comes faster than real time, so that its lag falls. Meanwhile the caller
// withholds the samples, since their time is not yet known. A shorter pause, or a wrong decision,
// shows over the next seconds. The clock servo then corrects the host's time, and the pause tracker
// the start time. The method is our own.
#pragma once

#include "daemon/source/clock_servo.h"
#include "daemon/source/pause_tracker.h"
#include "daemon/source/source.h"

// A silence after which the samples came late.
struct suspected_pause {
    bool is_open;       // it is not yet known whether that was a pause or a backlog
    bool holds_samples; // from `first_sample` on
    uint64_t first_sample;
    double first_s; // when that came
    int64_t silence_ns, least_lag_ns;
    int64_t steady_lag_ns; // which the lag has not fallen clearly below
    double steady_since_s;
};

// Where the measurement of the sender's speed began: at the first arrival since the latest pause.
struct pace {
    bool is_begun;
    uint64_t first_sample;
    double first_s;
};

// Starts zeroed but for the timeline.
struct sample_clock {
    struct timeline *timeline;
    uint64_t posted_sample; // of the latest anchor
    struct optional_time start_time;
    struct anchor configured, radio; // the radio's source is none unless its time can be used
    struct clock_servo host;
    bool has_host_time;

    double silent_since_s;
    uint64_t end_sample; // of the latest message
    struct pause_tracker pauses;
    struct pace pace;
    bool is_real_time; // the sender keeps to real time, as a radio does and a file need not
    struct suspected_pause pause;
};

// In all of these, `next_sample` is the first that has not been passed on, and times in seconds are
// by clock_now_s.

// Call it before the first block too. A new rate counts from here on, but a new start time counts
// from the first sample of all.
void sample_clock_take_settings(struct sample_clock *clock, const struct input_config *input,
                                uint64_t next_sample);

// `next_sample` is the first of the block's run.
void sample_clock_take_block(struct sample_clock *clock, const struct source_block *block,
                             uint64_t next_sample);

// Says that no message is waiting, which may confirm a pause.
void sample_clock_note_idle(struct sample_clock *clock, double now_s, uint64_t next_sample);

// Says that the sender was held back until now, so that its lateness means nothing.
void sample_clock_note_held_back(struct sample_clock *clock, double now_s, uint64_t next_sample);

// Says that the samples can be held no longer. If it was a pause, only later ones will show it.
void sample_clock_release_samples(struct sample_clock *clock);
