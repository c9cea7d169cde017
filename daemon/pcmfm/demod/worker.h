// A worker is a thread that takes one pipeline through a capture. This file has what the workers
// share, and the two ways of taking a capture through the pipeline's own receiver. chunks.h has a
// third way, which uses many receivers at once.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "daemon/base/ring.h"
#include "daemon/pipeline/status_board.h"
#include "daemon/source/source.h"

struct worker {
    struct worker_pool *pool;
    struct pipeline *pipeline;
    _Atomic uint64_t samples;                  // that it has got through, without the lost ones
    uint64_t lost_samples, non_finite_samples; // so far, in a file
    pthread_t thread;
    atomic_bool has_ended;
    bool has_failed;
    struct error error;
};

struct worker_pool {
    const struct input_config *settings;
    struct source *source;
    struct stop_signal stop;
    struct ring *ring; // for a source that can be read only once; or NULL
    struct status_board board;
    sem_t idle_cores;
    atomic_bool has_failed;    // any of its workers
    size_t helpers_per_worker; // threads that may read or demodulate ahead of each
    size_t worker_count;
    struct worker workers[MAX_CHANNELS];
};

// Takes samples from the pool's ring until that is closed and empty.
bool worker_run_stream(struct worker *worker, struct error *error);

// Takes a file from start to end, while other threads read ahead.
bool worker_run_file(struct worker *worker, struct error *error);

// Heavy work goes between these two, which hold all threads together to the number of cores.
void worker_take_core(struct worker *worker);
void worker_return_core(struct worker *worker);

// All workers read the same samples, so only the first counts those with a NaN or an infinity. For
// any other, this returns 0.
size_t worker_count_non_finite(const struct worker *worker, struct sample_run run);

// Says how far the worker has got, and waits while that is too far ahead of another.
void worker_report(struct worker *worker, uint64_t samples);
