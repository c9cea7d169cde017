// Calls the receiver, and after each call has its channels send their messages and meter the work.
#include "daemon/pipeline/pipeline.h"

#include <stdlib.h>

#include "daemon/base/clock.h"
#include "daemon/pipeline/band.h"

// A retuning within both of these limits is left to carrier recovery. The first is a step of the
// carrier, in symbol rates, that the receiver follows without an error. The second is a share of
// the search range, chosen to leave most of that to the signal's own offset and its Doppler shift.
static const double TRACKED_STEP_SYMBOL_RATES = 0.01;
static const double TRACKED_SHARE_OF_RANGE = 0.25;

void pipeline_destroy(struct pipeline *pipeline)
{
    receiver_destroy(pipeline->band);
    backend_close(&pipeline->backend);
    for (size_t index = 0; index < pipeline->channel_count; index++)
        channel_destroy(pipeline->channels[index]);
    free(pipeline);
}

// Follows every call of the receiver, and returns that call's result.
static bool end_step(struct pipeline *pipeline, double began_s, bool worked)
{
    if (!worked)
        return false;
    struct receiver *receiver = pipeline->backend.receiver;
    const struct input_energy input = receiver->take_input_energy(receiver);
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        channel_send(pipeline->channels[index]);
        channel_view_equalizer(pipeline->channels[index], receiver, index);
        const struct interference_view interference = receiver->take_interference(receiver, index);
        interference_view_add(&pipeline->channels[index]->interference, &interference);
    }
    const struct gpu_times gpu = pipeline->backend.placement == PLACEMENT_WHOLE_GPU
                                     ? cuda_receiver_take_times(pipeline->backend.usual)
                                     : (struct gpu_times){0};
    const double busy_s = clock_now_s() - began_s - gpu.waited_s;
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        meter_take_gpu_time(&pipeline->channels[index]->meter, gpu.busy_s);
        meter_take_step(&pipeline->channels[index]->meter, input, busy_s);
    }
    return true;
}

static bool push(struct pipeline *pipeline, struct sample_run run, struct error *error)
{
    struct receiver *receiver = pipeline->backend.receiver;
    const double began_s = clock_now_s();
    pipeline->next_sample += run.count;
    return end_step(pipeline, began_s, receiver->push(receiver, run.samples, run.count, error));
}

static struct input_gap begin_gap(struct pipeline *pipeline, uint64_t samples)
{
    const struct input_gap gap = {(double)pipeline->next_sample,
                                  (double)(pipeline->next_sample + samples)};
    pipeline->next_sample += samples;
    for (size_t index = 0; index < pipeline->channel_count; index++)
        channel_begin_gap(pipeline->channels[index], gap);
    return gap;
}

// Skipping no samples marks a break of unknown length.
static bool skip(struct pipeline *pipeline, uint64_t samples, struct error *error)
{
    struct receiver *receiver = pipeline->backend.receiver;
    const double began_s = clock_now_s();
    const struct input_gap gap = begin_gap(pipeline, samples);
    const bool worked = receiver->lose(receiver, samples, error);
    for (size_t index = 0; worked && index < pipeline->channel_count; index++)
        channel_end_gap(pipeline->channels[index], gap);
    return end_step(pipeline, began_s, worked);
}

// Reacquiring costs a frame, so the small steps of a Doppler correction must not cause it.
static bool must_retune(const struct channel *channel, double offset_hz)
{
    const struct channel_config *config = channel->config;
    return fabs(offset_hz - channel->offset_hz) >
               TRACKED_STEP_SYMBOL_RATES * symbol_rate_hz(config) ||
           fabs(offset_hz - channel->receiver_offset_hz) >
               TRACKED_SHARE_OF_RANGE * config->signal.search_range_hz.value;
}

// Follows the radio to a new centre. Channels that are given by their radio frequency follow their
// signals, and the others stay at their offsets. Nothing happens if no signal has moved far.
static bool retune(struct pipeline *pipeline, double center_frequency_hz, struct error *error)
{
    double offsets_hz[MAX_CHANNELS];
    bool moves[MAX_CHANNELS], is_needed = false;
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        struct channel *channel = pipeline->channels[index];
        offsets_hz[index] = signal_offset_hz(&channel->config->signal, center_frequency_hz);
        is_needed |= moves[index] = must_retune(channel, offsets_hz[index]);
        channel->offset_hz = offsets_hz[index];
    }
    if (!is_needed)
        return true;
    const double began_s = clock_now_s(), now = (double)pipeline->next_sample;
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        if (pipeline->band && !moves[index]) // on a GPU, all acquire afresh together
            continue;
        pipeline->channels[index]->receiver_offset_hz = offsets_hz[index];
        channel_begin_gap(pipeline->channels[index], (struct input_gap){now, now});
    }
    struct receiver *receiver = pipeline->backend.receiver;
    return end_step(pipeline, began_s,
                    pipeline->band ? band_retune(pipeline->band, offsets_hz, moves, error)
                                   : receiver->retune(receiver, offsets_hz, error));
}

bool pipeline_take(struct pipeline *pipeline, const struct sample_block *block, struct error *error)
{
    if (block->has_gap && !skip(pipeline, block->lost_samples, error))
        return false;
    return block->run.count == 0 || (retune(pipeline, block->center_frequency_hz.value, error) &&
                                     push(pipeline, block->run, error));
}

bool pipeline_drain(struct pipeline *pipeline, struct error *error)
{
    struct receiver *receiver = pipeline->backend.receiver;
    const double began_s = clock_now_s();
    return end_step(pipeline, began_s, receiver->drain(receiver, error));
}

static bool flush_and(struct pipeline *pipeline, void (*release)(struct channel *channel),
                      struct error *error)
{
    struct receiver *receiver = pipeline->backend.receiver;
    const double began_s = clock_now_s();
    const bool worked = receiver->flush(receiver, error);
    for (size_t index = 0; index < pipeline->channel_count; index++)
        release(pipeline->channels[index]);
    return end_step(pipeline, began_s, worked);
}

bool pipeline_flush(struct pipeline *pipeline, struct error *error)
{
    return flush_and(pipeline, channel_pause, error);
}

bool pipeline_finish(struct pipeline *pipeline, struct error *error)
{
    return flush_and(pipeline, channel_finish, error);
}

size_t pipeline_count_ending(const struct pipeline *pipeline)
{
    size_t ending = 0;
    for (size_t index = 0; index < pipeline->channel_count; index++)
        ending += pipeline->channels[index]->is_ending;
    return ending;
}

bool pipeline_finish_ending(struct pipeline *pipeline, struct error *error)
{
    if (pipeline_count_ending(pipeline) == pipeline->channel_count)
        return pipeline_finish(pipeline, error);
    if (!pipeline_drain(pipeline, error))
        return false;
    struct receiver *receiver = pipeline->backend.receiver;
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        if (!pipeline->channels[index]->is_ending)
            continue;
        if (!receiver->flush_channel(receiver, index, error))
            return false;
        channel_finish(pipeline->channels[index]);
    }
    return true;
}

void pipeline_read_status(const struct pipeline *pipeline, enum meter_span span,
                          struct status *status)
{
    const bool is_on_host = pipeline->backend.placement == PLACEMENT_HOST;
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        const struct channel *channel = pipeline->channels[index];
        struct channel_status *shown = &status->channels[channel->position];
        *shown = channel_read_status(channel, span);
        shown->backend = choice_name(BACKEND_CHOICES, is_on_host ? BACKEND_CPU : BACKEND_CUDA);
        if (channel->position == 0)
            status->input.level_dbfs = meter_input_level_dbfs(&channel->meter, span);
    }
}
