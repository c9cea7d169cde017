#include "daemon/pcmfm/demod/serial.h"

#include <stdlib.h>

#include "daemon/base/clock.h"
#include "daemon/pcmfm/demod/look_ahead.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

enum {
    HOST_BLOCK_SAMPLES = 1 << 17, // few hand-overs between threads, and a quick answer to a signal
    GPU_BLOCK_SAMPLES = 1 << 21,  // beside whose upload, the cost of starting one is a few percent
    CACHED_SAMPLES = 1 << 15, // a part of either, which is still in the L2 cache once it is read
    GPU_READERS = 16,         // at 3 GB/s or more each from the page cache, they fill the bus
};
static const double RING_WAIT_S = 1;

struct block {
    void *samples;
    size_t count, non_finite_count;
};

struct reader {
    struct lane *lane;
    bool is_for_gpu;
    size_t block_samples;
    struct block blocks[2 * GPU_READERS];
};

// Samples of one segment, and then the loss and the retuning that follow, if any.
static bool push_unbroken(struct lane *lane, struct sample_run run, struct error *error)
{
    const struct capture *capture = lane->crew->capture;
    const uint64_t end_sample = lane->samples + run.count;
    const uint64_t lost_samples =
        capture_lost_before(capture, end_sample) - capture_lost_before(capture, lane->samples);
    const double center_hz = capture_center_at(capture, end_sample).value;
    const bool is_retuned = center_hz != capture_center_at(capture, lane->samples).value;
    lane_take_core(lane);
    const bool worked = pipeline_push(lane->pipeline, run, error) &&
                        (lost_samples == 0 || pipeline_skip(lane->pipeline, lost_samples, error)) &&
                        (!is_retuned || pipeline_retune(lane->pipeline, center_hz, error));
    lane_return_core(lane);
    lane_report(lane, end_sample);
    return worked;
}

static bool push(struct lane *lane, struct sample_run run, struct error *error)
{
    const size_t sample_bytes = iq_sample_bytes(lane->crew->input->format);
    for (size_t done = 0, count; done < run.count; done += count) {
        const uint64_t next_break = capture_next_break(lane->crew->capture, lane->samples);
        count = lesser(run.count - done, next_break - lane->samples);
        const uint8_t *samples = (const uint8_t *)run.samples + done * sample_bytes;
        if (!push_unbroken(lane, (struct sample_run){samples, count}, error))
            return false;
    }
    return true;
}

bool serial_run_stream(struct lane *lane, struct error *error)
{
    struct ring *ring = lane->crew->ring;
    const size_t reader = (size_t)(lane - lane->crew->lanes);
    for (;;) {
        struct ring_view view = ring_peek(ring, reader, 1, clock_now_s() + RING_WAIT_S);
        if (view.run.count == 0 && view.is_closed)
            return pipeline_finish(lane->pipeline, error);
        view.run.count = fewer(view.run.count, HOST_BLOCK_SAMPLES);
        if (!push(lane, view.run, error))
            return false;
        // A live source may take minutes to fill a GPU's block.
        if (ring_release(ring, reader, view.run.count).waiting_samples == 0 &&
            !pipeline_drain(lane->pipeline, error))
            return false;
    }
}

static bool read_block(void *context, size_t slot, uint64_t item, struct error *error)
{
    struct reader *reader = context;
    struct block *block = &reader->blocks[slot];
    const struct lane *lane = reader->lane;
    const size_t most = lane_counts_non_finite(lane) ? CACHED_SAMPLES : reader->block_samples;
    *block = (struct block){.samples = block->samples};
    for (size_t count = most; count == most && block->count < reader->block_samples;
         block->count += count) {
        void *samples =
            (uint8_t *)block->samples + block->count * iq_sample_bytes(lane->crew->input->format);
        if (!capture_read_at(lane->crew->capture, item * reader->block_samples + block->count,
                             samples, &count, error))
            return false;
        block->non_finite_count += lane_count_non_finite(lane, (struct sample_run){samples, count});
    }
    return true;
}

// The first block that is not full is the last.
static bool push_blocks(struct reader *reader, struct look_ahead *ahead, struct error *error)
{
    for (size_t count = reader->block_samples, slot; count == reader->block_samples;) {
        if (!look_ahead_next(ahead, &slot, error))
            return false;
        count = reader->blocks[slot].count;
        reader->lane->non_finite_samples += reader->blocks[slot].non_finite_count;
        if (!push(reader->lane, (struct sample_run){reader->blocks[slot].samples, count}, error))
            return false;
        look_ahead_release(ahead);
    }
    return pipeline_finish(reader->lane->pipeline, error);
}

static bool allocate_blocks(struct reader *reader, size_t count, struct error *error)
{
    const size_t bytes = reader->block_samples * iq_sample_bytes(reader->lane->crew->input->format);
    const int device = (int)reader->lane->pipeline->channels[0]->config->detector.device;
    for (struct block *block = reader->blocks; block < reader->blocks + count; block++) {
        block->samples = reader->is_for_gpu ? cuda_allocate_pinned(bytes, device, error)
                                            : allocate_aligned(bytes, error);
        if (!block->samples)
            return false;
    }
    return true;
}

bool serial_run_file(struct lane *lane, struct error *error)
{
    const bool is_for_gpu = lane->pipeline->backend.placement == PLACEMENT_WHOLE_GPU;
    struct reader reader = {
        .lane = lane,
        .is_for_gpu = is_for_gpu,
        .block_samples = is_for_gpu ? GPU_BLOCK_SAMPLES : HOST_BLOCK_SAMPLES,
    };
    const size_t threads = fewer(lane->crew->helpers_per_lane, is_for_gpu ? GPU_READERS : 1);
    const uint64_t blocks = capture_length_samples(lane->crew->capture) / reader.block_samples + 1;
    const struct look_ahead_job job = {
        .prepare = read_block,
        .context = &reader,
        .item_count = UINT64_MAX,                            // the file may still be growing
        .slot_count = look_ahead_slots(threads + 1, blocks), // one is being pushed
        .thread_count = threads,
    };
    struct look_ahead *ahead =
        allocate_blocks(&reader, job.slot_count, error) ? look_ahead_start(&job, error) : NULL;
    const bool worked = ahead && push_blocks(&reader, ahead, error);
    look_ahead_stop(ahead);
    for (struct block *block = reader.blocks; block->samples; block++)
        (is_for_gpu ? cuda_free_pinned : free)(block->samples);
    return worked;
}
