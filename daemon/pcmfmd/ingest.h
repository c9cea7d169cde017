// The daemon's thread for one input. It steps the input, and passes the samples on to the input's
// recording and to the hints. It can be stopped between any two samples, and started again on
// other objects, which is how a reload loses none.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/sink/sample_recorder.h"
#include "daemon/source/input.h"
#include "daemon/status/hints.h"

// All of these are the thread's to use until it is stopped.
struct ingest_connections {
    const struct input_config *settings;
    struct source *source;
    struct ring *ring;
    struct sample_recorder *recorder; // or NULL
    struct hint_tracker *hint_tracker;
};

struct ingest {
    struct input input;
    struct ingest_connections connected;

    pthread_t thread;
    bool is_running;
    // For the watchdog: when the loop last turned, by clock_now_s; HUGE_VAL once it has ended.
    _Atomic double last_turn_s;
    atomic_bool must_stop, has_failed;
    struct error error;
    pthread_mutex_t lock;
    struct stream_report report; // a copy of the source's, under the lock
};

// It must not move, and needs no closing.
void ingest_init(struct ingest *ingest, struct timeline *timeline);

bool ingest_start(struct ingest *ingest, struct ingest_connections connected, struct error *error);

// Ends the thread, if it runs, and hands the input over to `next`, which is NULL at the end. False
// if the thread had failed.
bool ingest_stop(struct ingest *ingest, const struct ingest_connections *next, struct error *error);

// Any thread may ask.
struct stream_report ingest_read_report(struct ingest *ingest);
