// The thread that moves samples from the inlet to all that take them, and dates them. It can be
// stopped between any two samples, and started again on other objects.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/base/ring.h"
#include "daemon/sink/sample_recorder.h"
#include "daemon/source/dating.h"
#include "daemon/source/zmq/zmq_source.h"
#include "daemon/status/advisor.h"

// All of it is the thread's to use until it is stopped.
struct ingest_plan {
    const struct input_config *input;
    struct inlet *inlet;
    struct ring *ring;
    struct sample_recorder *recorder; // or NULL
    struct advisor *advisor;
};

struct ingest {
    struct dating dating;
    struct stream_report report; // for inlets to write to

    struct ingest_plan plan;
    uint64_t next_sample;
    struct sample_run unstored; // of the inlet's latest piece

    pthread_t thread;
    bool is_running;
    _Atomic double last_turn_s; // for the watchdog; it moves and ends as a processor's does
    atomic_bool must_stop, has_failed;
    struct error error;
    pthread_mutex_t lock;
    struct stream_report shown; // under the lock
};

// It must not move, and needs no closing.
void ingest_init(struct ingest *ingest, struct timeline *timeline);

bool ingest_start(struct ingest *ingest, struct ingest_plan plan, struct error *error);

// Ends the thread, if it runs, and stores what `next` could not go on with: the frame in hand if it
// has another format, and all that ZeroMQ has received if it has another inlet or is NULL. False if
// the thread had failed.
bool ingest_stop(struct ingest *ingest, const struct ingest_plan *next, struct error *error);

// Any thread may ask.
struct stream_report ingest_read_report(struct ingest *ingest);
