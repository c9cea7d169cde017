// The daemon's receiver threads, one for each pipeline. Each takes samples from its inputs' rings
// through its pipeline, until those are closed and empty or the pipeline fails.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/pcmfmd/feeder.h"
#include "daemon/pipeline/pipeline_set.h"

// A worker's index is also that of its pipeline. The pipeline is the
// thread's until it is joined.
struct worker {
    struct workers *all;
    struct pipeline *pipeline;
    size_t index;
    // Without a diversity stage, this only holds the one input's ring and reader.
    struct feeder feeder;
    double last_input_s;
    bool holds_bits; // that a flush would bring out
    // The next turn waits for that time or for so many samples, and takes at most a slice.
    double next_turn_s;
    size_t batch_samples, slice_samples;

    pthread_t thread;
    bool is_running; // or not yet joined
    // For the watchdog: when the loop last turned, by clock_now_s; HUGE_VAL once it has ended.
    _Atomic double last_turn_s;
    atomic_bool has_failed;

    // These can be read once the thread is joined.
    struct error error;
    uint64_t next_sample; // the first that it has not taken from the ring
};

// Starts zeroed.
struct workers {
    struct pipeline_set *set;
    struct ring *rings[MAX_INPUTS];
    const _Atomic double *deadline_s;
    struct shared_status shared_status;
    size_t count;
    struct worker each[MAX_CHANNELS];
};

// How many samples a receiver that is wholly on a GPU should take at once.
size_t workers_gpu_block_samples(double sample_rate_hz);

// Each input's ring must have one reader, which has not read yet. Once they are closed, the workers
// leave unread whatever is still in them at the deadline (by clock_now_s), which may change
// meanwhile. Close the rings and join the workers even if this fails.
bool workers_start(struct workers *workers, struct pipeline_set *set, struct ring *const *rings,
                   const _Atomic double *deadline_s, struct error *error);

// Has the CPU take over from any GPU that has failed, at the sample where that stopped. False if it
// cannot, or if the settings insist on the GPU.
bool workers_fall_back(struct workers *workers, struct error *error);

// Whether any has failed, and has not been replaced.
bool workers_have_failed(const struct workers *workers);

// Call it once the rings are closed. False if any is still running after that time.
bool workers_join(struct workers *workers, double timeout_s);

// The earliest of their last turns, or now if none is running.
double workers_last_turn_s(const struct workers *workers);
