#include "daemon/pcmfmd/processor.h"

#include "daemon/base/thread.h"

// Samples are taken as soon as they come, but turns begin at least this far apart unless this much
// input waits. More of them would spend more on switching threads than they gain in latency.
static const double BATCH_S = 0.2e-3;
static const double IDLE_WAIT_S = 0.05;
// Longer than a sender's hiccup, and well within the half second promised for held bits.
static const double PAUSE_S = 0.25;

enum {
    MAX_SLICE_SAMPLES = 1 << 16, // some milliseconds of work at worst, between looks at the clock
    MIN_SLICES_IN_RING = 4,      // so that room comes free while a full ring is worked off
};

static struct ring_view wait_for_input(struct processor *processor)
{
    struct ring *ring = processor->workplace->ring;
    const struct ring_view first =
        ring_peek(ring, processor->reader, 1, clock_now_s() + IDLE_WAIT_S);
    if (first.has_gap || first.run.count == 0)
        return first;
    return ring_peek(ring, processor->reader, processor->batch_samples,
                     processor->last_turn_s + BATCH_S);
}

static bool take_input(struct processor *processor, struct ring_view view, struct error *error)
{
    struct pipeline *pipeline = processor->pipeline;
    if (view.run.count > processor->slice_samples)
        view.run.count = processor->slice_samples;
    if (!pipeline_take(pipeline, &view, error))
        return false;

    const struct ring_counts counts =
        ring_release(processor->workplace->ring, processor->reader, view.run.count);
    processor->next_sample += view.run.count;
    if (counts.waiting_samples < processor->batch_samples && !pipeline_drain(pipeline, error))
        return false;
    for (size_t index = 0; index < pipeline->channel_count; index++)
        channel_measure_latency(pipeline->channels[index], counts.next_sample);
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
    for (;;) {
        const struct ring_view view = wait_for_input(processor);
        processor->last_turn_s = clock_now_s();
        processor->next_sample = view.first_sample;
        const bool has_input = view.has_gap || view.run.count > 0;
        if (view.is_closed && (!has_input || clock_now_s() >= processor->workplace->deadline_s))
            return pipeline_wind_up(processor->pipeline, error);
        if (!(has_input ? take_input(processor, view, error) : flush_if_paused(processor, error)))
            return false;
        status_board_post(&processor->workplace->board, processor->pipeline);
    }
}

static void *run_processor(void *context)
{
    struct processor *processor = context;
    pthread_setname_np(pthread_self(), "receiver");
    status_board_post(&processor->workplace->board, processor->pipeline);
    const bool worked = process(processor, &processor->error);
    status_board_post(&processor->workplace->board, processor->pipeline);
    processor->last_turn_s = HUGE_VAL;
    processor->has_failed = !worked;
    return NULL;
}

bool processor_start(struct processor *processor, struct workplace *workplace,
                     struct pipeline *pipeline, size_t reader, struct error *error)
{
    const double ring_slice_samples =
        ceil((double)ring_capacity(workplace->ring) / MIN_SLICES_IN_RING);
    *processor = (struct processor){
        .workplace = workplace,
        .pipeline = pipeline,
        .reader = reader,
        .batch_samples =
            (size_t)fmin(ceil(BATCH_S * workplace->sample_rate_hz), ring_slice_samples),
        .slice_samples = (size_t)fmin(MAX_SLICE_SAMPLES, ring_slice_samples),
        .last_input_s = clock_now_s(),
        .holds_bits = true, // from a processor before it
    };
    return processor->is_running =
               thread_start(&processor->thread, run_processor, processor, error);
}

bool processor_join(struct processor *processor, double timeout_s)
{
    processor->is_running =
        processor->is_running && !thread_join_within(processor->thread, timeout_s);
    return !processor->is_running;
}
