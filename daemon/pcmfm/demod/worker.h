// A worker is a thread that takes one pipeline through a capture, and worker_pool.c runs one for
// each pipeline. worker.c has two ways through a capture, for a stream and for a file, which use
// the pipeline's own receiver. chunks.h has a third, which uses many receivers at once, and
// several.c a fourth, for several inputs or for bits.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "daemon/pipeline/pipeline_set.h"
#include "daemon/source/input.h"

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

struct input_counts {
    uint64_t samples, lost_samples, non_finite_samples;
};

// Starts zeroed but for the first group of members.
struct worker_pool {
    const struct pipeline_set *pipelines;
    struct source *const *sources; // of the inputs, which have been started
    struct timeline *const *timelines;
    struct stop_signal stop;
    size_t threads; // that may work at once; each pipeline gets one in any case
    struct input_observer observers[MAX_INPUTS]; // each sees a source that can be read only once
    bool shows_progress;                         // on standard error

    struct source *source; // these two are the first input's
    const struct input_config *settings;
    struct input_counts counts[MAX_INPUTS]; // that worker_run_several leaves
    double shown_s;                         // when progress was last shown
    struct ring *ring;                      // for a source that can be read only once; or NULL
    struct shared_status shared_status;
    sem_t idle_cores;
    atomic_bool has_failed;    // any of its workers
    size_t helpers_per_worker; // threads that may read or demodulate ahead of each
    size_t worker_count;
    struct worker workers[MAX_CHANNELS];
};

// Runs a worker for each pipeline. It returns at the end of the capture or after a signal to stop,
// with all outputs finished. Unless it fails, `status` then describes the whole run, but for its
// uptime and its hints.
bool worker_pool_run(struct worker_pool *pool, struct status *status, struct error *error);

// Takes samples from the pool's ring until that is closed and empty.
bool worker_run_stream(struct worker *worker, struct error *error);

// Takes a file from start to end, while other threads read ahead.
bool worker_run_file(struct worker *worker, struct error *error);

// Takes each of its pipeline's inputs to the end. No other worker may read one that is a stream.
bool worker_run_several(struct worker *worker, struct error *error);

// Heavy work goes between these two, which hold all threads together to the number of cores.
void worker_take_core(struct worker *worker);
void worker_return_core(struct worker *worker);

// All workers read the same samples, so only the first counts those with a NaN or an infinity. For
// any other, this returns 0.
size_t worker_count_non_finite(const struct worker *worker, struct sample_run run);

// Says how far the worker has got, and waits while that is too far ahead of another.
void worker_report(struct worker *worker, uint64_t samples);
