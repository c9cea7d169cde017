// A thread that takes samples from the ring through one pipeline, until the ring is closed and
// empty or the pipeline fails.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/base/ring.h"
#include "daemon/pipeline/pipeline.h"
#include "daemon/pipeline/status_board.h"

// What the processors of one ring share.
struct workplace {
    struct ring *ring;
    double sample_rate_hz;
    struct status_board board;
    _Atomic double deadline_s; // by clock_now_s; what is unread then is left
};

struct processor {
    struct workplace *workplace;
    struct pipeline *pipeline;
    size_t reader;
    size_t batch_samples, slice_samples;
    double last_input_s;
    bool holds_bits; // that a flush would bring out

    pthread_t thread;
    bool is_running; // or not yet joined
    // By clock_now_s. It moves on at least ten times a second, with input or without, unless the
    // thread hangs; and is HUGE_VAL once that has ended.
    _Atomic double last_turn_s;
    atomic_bool has_failed;

    // These can be read once it is joined.
    struct error error;
    uint64_t next_sample; // that its reader would be given
};

// The pipeline is the thread's until it is joined. `reader` is its number at the ring.
bool processor_start(struct processor *processor, struct workplace *workplace,
                     struct pipeline *pipeline, size_t reader, struct error *error);

// False if it is still running after that time.
bool processor_join(struct processor *processor, double timeout_s);
