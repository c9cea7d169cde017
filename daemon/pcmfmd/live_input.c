#include "daemon/pcmfmd/live_input.h"

#include "daemon/base/clock.h"
#include "daemon/config/compare.h"
#include "dsp/base/memory.h"
#include "gpu/base/device.h"

// The input is reported as stalled after this. A slow radio may take half of it to fill a message.
static const double STALL_S = 1;

enum {
    MAX_ANCHORS = 4096 // in the timeline: far more than come in the time that a sample waits
};

static double buffer_samples(const struct input_config *config)
{
    // From a slow radio, one message can last longer than the buffer, and `sub` would drop a part
    // of each. This is twice the most that GNU Radio sends at once in cf32, or one of our own
    // messages of bits.
    const double fewest = format_is_of_bits(config->format) ? 65536 : 16384;
    return fmax(ceil(config->sample_rate_hz * config->buffer_ms / 1e3),
                config->socket == INPUT_SUB ? fewest : 0);
}

double live_input_buffer_bytes(const struct input_config *config)
{
    return buffer_samples(config) * (double)input_sample_bytes(config);
}

static struct input_stream *create_stream(const struct input_config *config, struct error *error)
{
    const struct anchor undated = {.sample_rate_hz = config->sample_rate_hz};
    struct input_stream *stream = allocate_aligned(sizeof *stream, error);
    if (!stream || !(stream->timeline = timeline_create(undated, MAX_ANCHORS, error))) {
        free(stream);
        return NULL;
    }
    ingest_init(&stream->ingest, stream->timeline);
    return stream;
}

static bool open_recorder(struct live_input *input, const struct live_input *running,
                          struct error *error)
{
    if (input->config->record.text[0] == '\0')
        return true;
    input->recorder = running->config && inputs_record_alike(input->config, running->config)
                          ? running->recorder
                          : sample_recorder_open(input->config, input->stream->timeline, error);
    return input->recorder != NULL;
}

bool live_input_open(struct live_input *input, const struct live_input *running,
                     const struct settings *settings, size_t position, struct stop_signal stop,
                     struct error *error)
{
    const struct input_config *config = input->config = &settings->inputs[position].config;
    return (input->stream = running->stream ? running->stream : create_stream(config, error)) &&
           (input->ring = ring_create((size_t)buffer_samples(config), input_sample_bytes(config), 1,
                                      error)) &&
           (input->hint_tracker = hint_tracker_create(settings, position, error)) &&
           open_recorder(input, running, error) &&
           (input->source = source_can_serve(running->source, config)
                                ? running->source
                                : source_open(config, stop, error));
}

static struct ingest_connections connections_of(const struct live_input *input)
{
    return (struct ingest_connections){input->config, input->source, input->ring, input->recorder,
                                       input->hint_tracker};
}

bool live_input_start(struct live_input *input, struct error *error)
{
    struct ingest *ingest = &input->stream->ingest;
    input->stream->newest_ring = input->ring;
    return ingest->is_running || ingest_start(ingest, connections_of(input), error);
}

bool live_input_cut(struct live_input *input, struct live_input *next, uint64_t *next_sample,
                    struct error *error)
{
    struct input_stream *stream = input->stream;
    const struct ingest_connections connections = connections_of(next);
    const bool had_worked = ingest_stop(&stream->ingest, next->source ? &connections : NULL, error);
    *next_sample = stream->ingest.input.next_sample;
    if (next->ring) {
        ring_succeed(next->ring, input->ring);
        stream->newest_ring = next->ring;
    } else {
        ring_close(input->ring);
    }
    // A new source is connected only once the old one has been closed.
    return had_worked && (next->source != input->source || live_input_start(next, error));
}

struct ring_counts live_input_read_status(const struct live_input *input,
                                          struct input_status *status)
{
    const struct ring_counts counts = ring_read_counts(input->stream->newest_ring);
    status->samples = counts.arrived_samples;
    status->dropped_samples = counts.dropped_samples + input->stream->abandoned_samples;
    status->stream = ingest_read_report(&input->stream->ingest);
    status->endpoint = input->config->endpoint.text;
    status->is_recorded = input->recorder != NULL;
    if (input->recorder)
        status->recording = sample_recorder_read_status(input->recorder);
    if (counts.arrived_samples == 0)
        status->state = INPUT_WAITING;
    else if (counts.waiting_samples == 0 && clock_now_s() - counts.last_arrival_s > STALL_S)
        status->state = INPUT_STALLED;
    else
        status->state = INPUT_STREAMING;
    return counts;
}

void live_input_hang_up(struct live_input *input, const struct live_input *kept)
{
    if (input->source != kept->source)
        source_close(input->source);
    input->source = NULL;
}

void live_input_settle(struct live_input *input, const struct live_input *kept, double deadline_s)
{
    if (input->recorder && input->recorder != kept->recorder)
        sample_recorder_settle(input->recorder, deadline_s);
}

void live_input_close(struct live_input *input, const struct live_input *kept, bool has_gpu_failed)
{
    if (input->recorder && input->recorder != kept->recorder)
        sample_recorder_destroy(input->recorder);
    hint_tracker_destroy(input->hint_tracker);
    if (input->is_ring_pinned && !has_gpu_failed) // or else unpinning may hang
        cuda_unpin(ring_memory(input->ring));
    if (!input->is_ring_pinned || !has_gpu_failed)
        ring_destroy(input->ring);
    if (input->stream && input->stream != kept->stream) {
        timeline_destroy(input->stream->timeline);
        free(input->stream);
    }
}
