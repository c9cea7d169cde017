// A worker's way through its inputs when there are several, or when they hold bits. It reads
// whichever its pipeline asks for next, so no input runs ahead of the others.
#include "daemon/pcmfm/demod/worker.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"
#include "dsp/scan/sample_check.h"

enum {
    BLOCK_SAMPLES = 1 << 15 // these are still in the L2 cache once they have been read
};

struct cursor {
    struct source *source;
    const struct input_config *config;
    size_t input;
    void *buffer; // for a file, which each worker reads for itself
    struct input_counts counts;
    struct sample_block block; // what is left of the one in hand
    bool is_counted;           // this is the first worker to read the input
};

static bool read_file_block(struct cursor *cursor, struct error *error)
{
    struct source *source = cursor->source;
    const struct input_counts *counts = &cursor->counts;
    const struct source_span span = source->kind->span_at(source, counts->samples);
    size_t count = fewer(BLOCK_SAMPLES, span.end_sample - counts->samples);
    if (!source->kind->read_at(source, counts->samples, cursor->buffer, &count, error))
        return false;
    cursor->block = (struct sample_block){.has_gap = span.lost_samples > counts->lost_samples,
                                          .lost_samples = span.lost_samples - counts->lost_samples,
                                          .center_frequency_hz = span.center_frequency_hz,
                                          .run = {cursor->buffer, count}};
    return true;
}

static bool read_stream_block(const struct worker_pool *pool, struct cursor *cursor,
                              struct error *error)
{
    struct source_block read = {0};
    const enum source_result result =
        cursor->source->kind->read(cursor->source, SOURCE_WAIT, &read, error);
    if (result != SOURCE_BLOCK)
        read = (struct source_block){0};
    const uint64_t lost_samples = read.is_restart ? 0 : read.lost_samples;
    cursor->block = (struct sample_block){.has_gap = read.is_restart || lost_samples > 0,
                                          .lost_samples = lost_samples,
                                          .center_frequency_hz = read.center_frequency_hz,
                                          .run = read.run};
    if (read.radio_time.is_set && !cursor->config->start_time.is_set)
        timeline_add(
            pool->timelines[cursor->input],
            (struct anchor){cursor->counts.samples + cursor->counts.lost_samples + lost_samples,
                            read.radio_time.utc_ns, cursor->config->sample_rate_hz, TIME_CAPTURE});
    const struct input_observer *observer = &pool->observers[cursor->input];
    if (observer->take && read.run.count > 0)
        observer->take(observer->context, &cursor->block);
    return result != SOURCE_FAILED;
}

// The block is empty at the end.
static bool fill(struct worker_pool *pool, struct cursor *cursor, struct error *error)
{
    struct sample_block *block = &cursor->block;
    struct input_counts *counts = &cursor->counts;
    if (block->run.count > 0)
        return true;
    if (!(cursor->buffer ? read_file_block(cursor, error) : read_stream_block(pool, cursor, error)))
        return false;
    counts->lost_samples += block->lost_samples;
    block->first_sample = counts->samples + counts->lost_samples;
    counts->samples += block->run.count;
    if (cursor->is_counted && cursor->config->format == IQ_CF32)
        counts->non_finite_samples += count_non_finite(
            (struct excerpt){block->run.samples, block->run.count, .format = IQ_CF32});
    return true;
}

// Returns through `is_done` whether every input has ended.
static bool take_next(struct worker *worker, struct cursor *cursors, bool *is_done,
                      struct error *error)
{
    struct pipeline *pipeline = worker->pipeline;
    const struct diversity_stage *stage = pipeline->channels[0]->diversity;
    const struct diversity *diversity = stage ? diversity_stage_inner(stage) : NULL;
    const int slot = diversity ? diversity->awaited(diversity) : 0;
    if ((*is_done = slot == NO_INPUT || !cursors[slot].source))
        return true;
    struct sample_block *block = &cursors[slot].block;
    if (!fill(worker->pool, &cursors[slot], error))
        return false;
    const bool has_ended = !block->has_gap && block->run.count == 0;
    worker_take_core(worker);
    const bool worked = !diversity  ? pipeline_take(pipeline, block, error)
                        : has_ended ? pipeline_set_away(pipeline, (size_t)slot, error)
                                    : pipeline_take_from(pipeline, (size_t)slot, block, error);
    worker_return_core(worker);
    if (!diversity) {
        *is_done = has_ended;
        *block = (struct sample_block){0};
    }
    return worked;
}

static bool is_first_reader(const struct worker *worker, size_t input)
{
    const struct worker *first = worker->pool->workers;
    while (!channel_takes_input(first->pipeline->channels[0]->config, input))
        first++;
    return first == worker;
}

bool worker_run_several(struct worker *worker, struct error *error)
{
    struct worker_pool *pool = worker->pool;
    const struct channel *channel = worker->pipeline->channels[0];
    const size_t count = channel->config->input_count;
    struct cursor cursors[MAX_INPUTS] = {0};
    bool worked = true;
    for (size_t slot = 0; worked && slot < count; slot++) {
        const size_t input = channel->config->inputs[slot];
        struct cursor *cursor = &cursors[slot];
        *cursor = (struct cursor){pool->sources[input], &channel->settings->inputs[input].config,
                                  input, .is_counted = is_first_reader(worker, input)};
        worked = cursor->source->length_samples == 0 ||
                 (cursor->buffer =
                      allocate_aligned(BLOCK_SAMPLES * input_sample_bytes(cursor->config), error));
    }
    for (bool is_done = false; worked && !is_done;) {
        const uint64_t earlier = cursors->counts.samples;
        worked = take_next(worker, cursors, &is_done, error);
        if (cursors->counts.samples != earlier) {
            shared_status_update(&pool->shared_status, worker->pipeline);
            worker->samples = cursors->counts.samples;
        }
    }
    for (struct cursor *cursor = cursors; cursor < cursors + count; cursor++) {
        if (cursor->is_counted)
            pool->counts[cursor->input] = cursor->counts;
        free(cursor->buffer);
    }
    return worked && pipeline_finish(worker->pipeline, error);
}
