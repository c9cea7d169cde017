#include "daemon/pcmfm/demod/worker.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/pcmfm/demod/prefetch.h"
#include "daemon/pipeline/band.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"
#include "dsp/scan/sample_check.h"

enum {
    HOST_BLOCK_SAMPLES = 1 << 17, // few hand-overs between threads, and a quick answer to a signal
    GPU_UPLOAD_SAMPLES = 1 << 21, // starting an upload then costs only a few percent of it
    CACHED_SAMPLES = 1 << 15,     // these are still in the L2 cache once they have been read
    SAMPLES_PER_READER = 1 << 19, // a channelizer's block grows with its threads
    GPU_READERS = 8, // more only compete for the memory, and with the worker for the cores
};
// Workers that stay this close find in the page cache what another has fetched from the disk.
static const uint64_t LONGEST_LEAD_BYTES = 1 << 30;
static const double LEAD_CHECK_S = 0.01;
static const double RING_WAIT_S = 1; // any length would do, since samples and the end both wake it

void worker_take_core(struct worker *worker)
{
    TEMP_FAILURE_RETRY(sem_wait(&worker->pool->idle_cores));
}

void worker_return_core(struct worker *worker)
{
    sem_post(&worker->pool->idle_cores);
}

static bool counts_non_finite(const struct worker *worker)
{
    return worker == worker->pool->workers && worker->pool->settings->format == IQ_CF32;
}

size_t worker_count_non_finite(const struct worker *worker, struct sample_run run)
{
    const struct excerpt samples = {run.samples, run.count, .format = IQ_CF32};
    return counts_non_finite(worker) ? count_non_finite(samples) : 0;
}

// A worker that has ended does not count, since the file may have grown after it did.
static bool is_far_ahead(const struct worker_pool *pool, uint64_t samples)
{
    const uint64_t lead_samples = LONGEST_LEAD_BYTES / iq_sample_bytes(pool->settings->format);
    for (const struct worker *other = pool->workers; other < pool->workers + pool->worker_count;
         other++)
        if (!other->has_ended && samples > other->samples + lead_samples)
            return true;
    return false;
}

void worker_report(struct worker *worker, uint64_t samples)
{
    struct worker_pool *pool = worker->pool;
    shared_status_update(&pool->shared_status, worker->pipeline);
    worker->samples = samples;
    while (is_far_ahead(pool, samples) && !stop_signal_wait(pool->stop, LEAD_CHECK_S))
        continue;
}

static bool take_block(struct worker *worker, const struct sample_block *block, struct error *error)
{
    worker_take_core(worker);
    const bool worked = pipeline_take(worker->pipeline, block, error);
    worker_return_core(worker);
    worker_report(worker, worker->samples + block->run.count);
    return worked;
}

bool worker_run_stream(struct worker *worker, struct error *error)
{
    struct ring *ring = worker->pool->ring;
    const size_t reader = (size_t)(worker - worker->pool->workers);
    for (;;) {
        struct sample_block block = ring_peek(ring, reader, 1, clock_now_s() + RING_WAIT_S);
        if (block.is_closed && block.run.count == 0 && !block.has_gap)
            return pipeline_finish(worker->pipeline, error);
        block.run.count = fewer(block.run.count, HOST_BLOCK_SAMPLES);
        if (!take_block(worker, &block, error))
            return false;
        // A radio on a pipe may take minutes to fill a GPU's block.
        if (ring_release(ring, reader, block.run.count).waiting_samples == 0 &&
            !pipeline_drain(worker->pipeline, error))
            return false;
    }
}

// A file is read in blocks of one length, each straight into a buffer that the receiver reads.
struct file_reader {
    struct worker *worker;
    size_t block_samples, sample_bytes;
    struct buffer {
        uint8_t *samples;
        size_t count, non_finite_count;
    } buffers[2 * GPU_READERS];
};

// A helper's job. Samples that are to be examined are read in parts that stay in the cache.
static bool read_block(void *context, size_t slot, uint64_t item, struct error *error)
{
    struct file_reader *reader = context;
    struct buffer *buffer = &reader->buffers[slot];
    struct source *source = reader->worker->pool->source;
    const size_t most = counts_non_finite(reader->worker) ? CACHED_SAMPLES : reader->block_samples;
    buffer->count = buffer->non_finite_count = 0;
    for (size_t count = most; count == most && buffer->count < reader->block_samples;
         buffer->count += count) {
        void *samples = buffer->samples + buffer->count * reader->sample_bytes;
        if (!source->kind->read_at(source, item * reader->block_samples + buffer->count, samples,
                                   &count, error))
            return false;
        buffer->non_finite_count +=
            worker_count_non_finite(reader->worker, (struct sample_run){samples, count});
    }
    return true;
}

// Cuts the buffer at its losses and retunings. A loss that follows its last sample is taken too,
// since the file may end there.
static bool take_buffer(const struct file_reader *reader, const struct buffer *buffer,
                        struct error *error)
{
    struct worker *worker = reader->worker;
    const struct source *source = worker->pool->source;
    worker->non_finite_samples += buffer->non_finite_count;
    for (size_t done = 0;;) {
        const struct source_span span = source->kind->span_at(source, worker->samples);
        const struct sample_block block = {
            .has_gap = span.lost_samples > worker->lost_samples,
            .lost_samples = span.lost_samples - worker->lost_samples,
            .center_frequency_hz = span.center_frequency_hz,
            .run = {buffer->samples + done * reader->sample_bytes,
                    fewer(buffer->count - done, span.end_sample - worker->samples)},
        };
        if (!block.has_gap && block.run.count == 0)
            return true;
        if (!take_block(worker, &block, error))
            return false;
        worker->lost_samples = span.lost_samples;
        done += block.run.count;
    }
}

// The first buffer that is not full is the last.
static bool take_buffers(void *context, struct prefetcher *prefetcher, struct error *error)
{
    struct file_reader *reader = context;
    for (size_t count = reader->block_samples, slot; count == reader->block_samples;) {
        if (!prefetch_next(prefetcher, &slot, error) ||
            !take_buffer(reader, &reader->buffers[slot], error))
            return false;
        count = reader->buffers[slot].count;
        prefetch_release(prefetcher);
    }
    return pipeline_finish(reader->worker->pipeline, error);
}

bool worker_run_file(struct worker *worker, struct error *error)
{
    const struct worker_pool *pool = worker->pool;
    const bool is_for_gpu = worker->pipeline->backend.placement == PLACEMENT_WHOLE_GPU;
    const struct receiver *band = worker->pipeline->band;
    struct file_reader reader = {
        .worker = worker,
        .block_samples = is_for_gpu ? GPU_UPLOAD_SAMPLES
                         : band     ? band_push_samples(band)
                                    : HOST_BLOCK_SAMPLES,
        .sample_bytes = iq_sample_bytes(pool->settings->format),
    };
    const size_t readers = is_for_gpu ? GPU_READERS : 1 + reader.block_samples / SAMPLES_PER_READER;
    const size_t threads = fewer(pool->helpers_per_worker, readers);
    const uint64_t blocks = pool->source->length_samples / reader.block_samples + 1;
    const struct prefetch_job job = {
        .prepare = read_block,
        .consume = take_buffers,
        .context = &reader,
        .item_count = UINT64_MAX,                               // the file may still be growing
        .slot_count = prefetch_slot_count(threads + 1, blocks), // the worker holds one
        .thread_count = threads,
    };
    const size_t bytes = reader.block_samples * reader.sample_bytes;
    const int device = (int)worker->pipeline->channels[0]->config->detector.device;
    bool worked = true;
    for (size_t slot = 0; worked && slot < job.slot_count; slot++) {
        reader.buffers[slot].samples = is_for_gpu ? cuda_allocate_pinned(bytes, device, error)
                                                  : allocate_aligned(bytes, error);
        worked = reader.buffers[slot].samples != NULL;
    }
    worked = worked && prefetch_run(&job, error);
    for (struct buffer *buffer = reader.buffers; buffer->samples; buffer++)
        (is_for_gpu ? cuda_free_pinned : free)(buffer->samples);
    return worked;
}
