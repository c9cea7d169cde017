// Dates a live stream on the timeline: by input.start_time, by the radio's tags or by the host's
// clock. The first and the last make up for the time that the sender was away. A radio knows its
// own time, which no arrival moves.
//
// Samples that come late after a silence are either a backlog or follow a pause. Only the next ones
// tell which: a backlog comes faster than real time, so that its lag falls. Meanwhile the caller
// holds the samples back, since their time is not yet known. A shorter pause, and a verdict that
// was wrong, show over the next seconds: to the servo for the host's time, and as the absence for
// the start time.
#pragma once

#include "daemon/source/absence.h"
#include "daemon/source/clock_servo.h"
#include "daemon/source/settings.h"
#include "daemon/source/zmq/unpacker.h"

struct suspected_pause {
    bool is_open;
    bool holds_samples; // from `first_sample` on
    uint64_t first_sample;
    double first_s; // when that came
    int64_t silence_ns, least_lag_ns;
    int64_t standing_lag_ns; // which the lag has not fallen clearly below
    double standing_since_s;
};

// The arrivals since the latest pause.
struct pace {
    bool is_begun;
    uint64_t first_sample;
    double first_s;
};

// Starts zeroed but for the timeline.
struct dating {
    struct timeline *timeline;
    uint64_t posted_sample; // of the latest anchor
    struct optional_time start_time;
    struct anchor configured, radio; // the radio's source is none unless its time can be used
    struct clock_servo host;
    bool has_host_time;

    double silent_since_s;
    uint64_t end_sample; // of the latest message
    struct absence absence;
    struct pace pace;
    bool is_live; // the sender keeps to real time, as a radio does and a file need not
    struct suspected_pause pause;
};

// In all of these, `next_sample` is the first that has not been passed on, and times in seconds are
// by clock_now_s.

// Before the first piece too. A new rate counts from here on, but a new start time from the first
// sample of all.
void dating_take_settings(struct dating *dating, const struct input_config *input,
                          uint64_t next_sample);

// `next_sample` is that of the piece's run.
void dating_take_piece(struct dating *dating, const struct stream_piece *piece,
                       uint64_t next_sample);

// Says that no message is waiting, which may settle a pause.
void dating_note_idle(struct dating *dating, double now_s, uint64_t next_sample);

// Says that the sender was held back until now, so that its lateness means nothing.
void dating_note_held_back(struct dating *dating, double now_s, uint64_t next_sample);

// Says that the samples can be held no longer. If it was a pause, only later ones will show it.
void dating_release_samples(struct dating *dating);
