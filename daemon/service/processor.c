#include "daemon/service/processor.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/common/clock.h"

// Samples are taken as soon as they come, but turns begin at least this far apart unless this much
// input waits. More of them would spend more on switching threads than they gain in latency.
static const double BATCH_S = 0.2e-3;
static const double IDLE_WAIT_S = 0.05;
// Longer than a sender's hiccup, and well within the half second promised for held bits.
static const double PAUSE_S = 0.25;
static const double STOP_WORK_S = 0.8; // its share of the two seconds that stopping may take

enum {
    MAX_SLICE_SAMPLES = 1 << 16, // some milliseconds of work at worst, between looks at the clock
    MIN_SLICES_IN_RING = 4,      // so that room comes free while a full ring is worked off
};

struct processor {
    struct pipeline *pipeline;
    struct ring *ring;
    size_t reader;
    struct status_board *board;
    size_t batch_samples, slice_samples;
    double last_input_s;
    bool holds_bits; // that a flush would bring out

    pthread_t thread;
    _Atomic double last_turn_s; // when it began
    atomic_bool has_failed;
    struct error error;
};

static struct ring_view wait_for_input(struct processor *processor)
{
    struct ring *ring = processor->ring;
    const struct ring_view first =
        ring_peek(ring, processor->reader, 1, clock_now_s() + IDLE_WAIT_S);
    if (first.lost_samples > 0 || first.run.count == 0)
        return first;
    return ring_peek(ring, processor->reader, processor->batch_samples,
                     processor->last_turn_s + BATCH_S);
}

static bool take_input(struct processor *processor, struct ring_view view, struct error *error)
{
    struct pipeline *pipeline = processor->pipeline;
    if (view.run.count > processor->slice_samples)
        view.run.count = processor->slice_samples;
    if ((view.lost_samples > 0 && !pipeline_skip(pipeline, view.lost_samples, error)) ||
        (view.run.count > 0 && !pipeline_push(pipeline, view.run, error)))
        return false;

    const struct ring_counts counts =
        ring_release(processor->ring, processor->reader, view.run.count);
    if (counts.waiting_samples < processor->batch_samples && !pipeline_drain(pipeline, error))
        return false;
    for (size_t index = 0; index < pipeline->channel_count; index++)
        channel_measure_latency(&pipeline->channels[index], counts.arrived_samples);
    processor->last_input_s = clock_now_s();
    processor->holds_bits = true;
    return true;
}

static bool flush_if_paused(struct processor *processor, struct error *error)
{
    if (!processor->holds_bits || clock_now_s() - processor->last_input_s < PAUSE_S)
        return true;
    processor->holds_bits = false;
    return pipeline_flush(processor->pipeline, error);
}

static bool process(struct processor *processor, struct error *error)
{
    double deadline_s = HUGE_VAL;
    while (clock_now_s() < deadline_s) {
        const struct ring_view view = wait_for_input(processor);
        processor->last_turn_s = clock_now_s();
        const bool has_input = view.lost_samples > 0 || view.run.count > 0;
        if (view.is_closed)
            deadline_s = fmin(deadline_s, clock_now_s() + (has_input ? STOP_WORK_S : 0));
        if (!(has_input ? take_input(processor, view, error) : flush_if_paused(processor, error)))
            return false;
        status_board_post(processor->board, processor->pipeline);
    }
    return pipeline_finish(processor->pipeline, error);
}

static void *run_processor(void *context)
{
    struct processor *processor = context;
    pthread_setname_np(pthread_self(), "receiver");
    processor->has_failed = !process(processor, &processor->error);
    status_board_post(processor->board, processor->pipeline);
    return NULL;
}

struct processor *processor_start(struct pipeline *pipeline, struct ring *ring, size_t reader,
                                  struct status_board *board, double sample_rate_hz,
                                  struct error *error)
{
    struct processor *processor = malloc(sizeof *processor);
    if (!processor) {
        error_set(error, "out of memory for the receiver's thread");
        return NULL;
    }
    const double ring_slice_samples = ceil((double)ring_capacity(ring) / MIN_SLICES_IN_RING);
    *processor = (struct processor){
        .pipeline = pipeline,
        .ring = ring,
        .reader = reader,
        .board = board,
        .batch_samples = (size_t)fmin(ceil(BATCH_S * sample_rate_hz), ring_slice_samples),
        .slice_samples = (size_t)fmin(MAX_SLICE_SAMPLES, ring_slice_samples),
    };
    const int failure = pthread_create(&processor->thread, NULL, run_processor, processor);
    if (!failure)
        return processor;
    error_set(error, "cannot start the receiver's thread: %s", strerror(failure));
    processor_destroy(processor);
    return NULL;
}

bool processor_stop(struct processor *processor, struct error *error)
{
    pthread_join(processor->thread, NULL);
    return !processor->has_failed || error_set(error, "%s", processor->error.text);
}

void processor_destroy(struct processor *processor)
{
    free(processor);
}

bool processor_has_failed(const struct processor *processor)
{
    return processor->has_failed;
}

double processor_last_turn_s(const struct processor *processor)
{
    return processor->last_turn_s;
}
