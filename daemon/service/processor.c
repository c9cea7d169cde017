#include "daemon/service/processor.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/common/clock.h"

// Waking for less would spend more on switching threads than it gains in latency.
static const double BATCH_S = 0.4e-3;
static const double TRICKLE_WAIT_S = 2e-3; // for a batch to fill, while samples are coming
static const double IDLE_WAIT_S = 0.05;    // for any sample at all, while they are not
// Longer than a sender's hiccup, and well within the half second promised for held bits.
static const double PAUSE_S = 0.25;
static const double STOP_WORK_S = 0.8; // its share of the two seconds that stopping may take
static const double LATENCY_SMOOTHING = 1.0 / 16;

enum {
    MAX_SLICE_SAMPLES = 1 << 16, // some milliseconds of work at worst, between looks at the clock
    MIN_SLICES_IN_RING = 4,      // so that room comes free while a full ring is worked off
};

struct processor {
    struct pipeline *pipeline;
    struct ring *ring;
    double sample_rate_hz;
    size_t batch_samples, slice_samples;
    double last_input_s;
    bool holds_bits; // that a flush would bring out
    struct optional_number latency_ms;

    pthread_t thread;
    atomic_uint_fast64_t heartbeats;
    atomic_bool has_failed;
    struct error error;
    pthread_mutex_t status_lock; // held only to copy the status
    struct status status;
};

static void post_status(struct processor *processor)
{
    struct status status = {.latency_ms = processor->latency_ms};
    pipeline_read_status(processor->pipeline, METER_RECENT, &status);
    pthread_mutex_lock(&processor->status_lock);
    processor->status = status;
    pthread_mutex_unlock(&processor->status_lock);
}

// How far the newest bit that is out trails the newest sample that is in.
static void measure_latency(struct processor *processor, uint64_t arrived_samples)
{
    const double behind_samples =
        (double)arrived_samples - pipeline_decided_samples(processor->pipeline);
    const double now_ms = 1e3 * fmax(behind_samples, 0) / processor->sample_rate_hz;
    struct optional_number *mean_ms = &processor->latency_ms;
    mean_ms->value += (mean_ms->is_set ? LATENCY_SMOOTHING : 1) * (now_ms - mean_ms->value);
    mean_ms->is_set = true;
}

static bool take_input(struct processor *processor, struct ring_view view, struct error *error)
{
    struct pipeline *pipeline = processor->pipeline;
    if (view.run.count > processor->slice_samples)
        view.run.count = processor->slice_samples;
    if ((view.lost_samples > 0 && !pipeline_skip(pipeline, view.lost_samples, error)) ||
        (view.run.count > 0 && !pipeline_push(pipeline, view.run, error)))
        return false;

    const struct ring_counts counts = ring_release(processor->ring, view.run.count);
    if (counts.waiting_samples < processor->batch_samples && !pipeline_drain(pipeline, error))
        return false;
    measure_latency(processor, counts.arrived_samples);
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
    bool has_input = false;
    while (clock_now_s() < deadline_s) {
        const struct ring_view view =
            has_input ? ring_peek(processor->ring, processor->batch_samples, TRICKLE_WAIT_S)
                      : ring_peek(processor->ring, 1, IDLE_WAIT_S);
        has_input = view.lost_samples > 0 || view.run.count > 0;
        if (view.is_closed)
            deadline_s = fmin(deadline_s, clock_now_s() + (has_input ? STOP_WORK_S : 0));
        if (!(has_input ? take_input(processor, view, error) : flush_if_paused(processor, error)))
            return false;
        post_status(processor);
        processor->heartbeats++;
    }
    ring_abandon(processor->ring);
    return pipeline_finish(processor->pipeline, error);
}

static void *run_processor(void *context)
{
    struct processor *processor = context;
    pthread_setname_np(pthread_self(), "receiver");
    processor->has_failed = !process(processor, &processor->error);
    post_status(processor);
    return NULL;
}

struct processor *processor_start(struct pipeline *pipeline, struct ring *ring,
                                  double sample_rate_hz, struct error *error)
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
        .sample_rate_hz = sample_rate_hz,
        .batch_samples = (size_t)fmin(ceil(BATCH_S * sample_rate_hz), ring_slice_samples),
        .slice_samples = (size_t)fmin(MAX_SLICE_SAMPLES, ring_slice_samples),
    };
    pthread_mutex_init(&processor->status_lock, NULL);
    post_status(processor);

    const int failure = pthread_create(&processor->thread, NULL, run_processor, processor);
    if (!failure)
        return processor;
    error_set(error, "cannot start the receiver's thread: %s", strerror(failure));
    processor_destroy(processor);
    return NULL;
}

bool processor_stop(struct processor *processor, struct error *error)
{
    ring_close(processor->ring);
    pthread_join(processor->thread, NULL);
    return !processor->has_failed || error_set(error, "%s", processor->error.text);
}

void processor_destroy(struct processor *processor)
{
    if (processor)
        pthread_mutex_destroy(&processor->status_lock);
    free(processor);
}

bool processor_has_failed(const struct processor *processor)
{
    return processor->has_failed;
}

uint64_t processor_heartbeats(const struct processor *processor)
{
    return processor->heartbeats;
}

struct status processor_read_status(struct processor *processor)
{
    pthread_mutex_lock(&processor->status_lock);
    const struct status status = processor->status;
    pthread_mutex_unlock(&processor->status_lock);
    return status;
}
