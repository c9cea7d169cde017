// One pipeline's way through a capture, on a thread of its own, and what all such threads share.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "daemon/base/ring.h"
#include "daemon/pipeline/status_board.h"
#include "daemon/source/file/capture.h"

struct lane {
    struct crew *crew;
    struct pipeline *pipeline;
    _Atomic uint64_t samples;    // that it has got through
    uint64_t non_finite_samples; // among those
    pthread_t thread;
    atomic_bool has_ended, has_failed;
    struct error error;
};

struct crew {
    const struct input_config *input;
    struct capture *capture;
    struct ring *ring; // for a stream, or NULL
    struct status_board board;
    sem_t idle_cores;
    size_t helpers_per_lane;
    size_t lane_count;
    struct lane lanes[MAX_CHANNELS];
};

// Heavy work goes between these two, which hold the whole crew to its number of cores.
void lane_take_core(struct lane *lane);
void lane_return_core(struct lane *lane);

// All lanes get the same samples, so only the first counts those with a NaN or an infinity. For any
// other, the count is 0.
bool lane_counts_non_finite(const struct lane *lane);
size_t lane_count_non_finite(const struct lane *lane, struct sample_run run);

// Whether any of its channels is given by its radio frequency.
bool lane_follows_retuning(const struct lane *lane);

// Says how far the lane has got, and waits while that is too far ahead of another.
void lane_report(struct lane *lane, uint64_t samples);

// How far every lane has got.
uint64_t crew_samples_done(const struct crew *crew);
