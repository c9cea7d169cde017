// Calls the receiver, and after each call has its channels send their messages and meter the work.
#include "daemon/pipeline/pipeline.h"

#include <stdlib.h>

#include "daemon/base/clock.h"
#include "daemon/pipeline/band.h"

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

// Nothing happens if no signal has moved far.
static bool retune(struct pipeline *pipeline, double center_frequency_hz, struct error *error)
{
    double offsets_hz[MAX_CHANNELS];
    bool moves[MAX_CHANNELS], is_needed = false;
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        struct channel *channel = pipeline->channels[index];
        is_needed |= moves[index] =
            tuning_follow(&channel->tuning, channel->config, center_frequency_hz);
        offsets_hz[index] = channel->tuning.offset_hz;
    }
    if (!is_needed)
        return true;
    const double began_s = clock_now_s(), now = (double)pipeline->next_sample;
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        if (pipeline->band && !moves[index]) // on a GPU, all acquire afresh together
            continue;
        pipeline->channels[index]->tuning.receiver_offset_hz = offsets_hz[index];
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

// A diversity stage, and its output.

// Its antennas follow their radios' tuning, so the sum stays at 0 Hz.
static bool take_sum(void *context, const struct sample_block *block, struct error *error)
{
    return block->has_gap ? skip(context, block->lost_samples, error)
                          : push(context, block->run, error);
}

static void take_merged_bits(void *context, const struct soft_bits *bits)
{
    struct pipeline *pipeline = context;
    // If no stream had them, a frame across them is not what was sent.
    if (!bits->link.signal_present)
        begin_gap(pipeline, bits->count);
    else
        pipeline->next_sample += bits->count;
    channel_take_bits(pipeline->channels[0], bits);
}

static struct diversity *begin_diversity(struct pipeline *pipeline)
{
    struct diversity_stage *stage = pipeline->channels[0]->diversity;
    diversity_stage_begin(stage, (struct stage_outputs){take_sum, take_merged_bits, pipeline});
    pipeline->step_first_sample = pipeline->next_sample;
    return diversity_stage_inner(stage);
}

static bool end_diversity(struct pipeline *pipeline, struct error *error)
{
    struct channel *channel = pipeline->channels[0];
    const uint64_t bits =
        channel->config->takes_bits ? pipeline->next_sample - pipeline->step_first_sample : 0;
    double busy_s;
    channel_send(channel);
    const bool worked = diversity_stage_end(channel->diversity, &busy_s, error);
    meter_take_step(&channel->meter, (struct input_energy){.samples = bits}, busy_s);
    return worked;
}

bool pipeline_take_from(struct pipeline *pipeline, size_t slot, struct sample_block *block,
                        struct error *error)
{
    const struct channel *channel = pipeline->channels[0];
    begin_diversity(pipeline);
    diversity_stage_take(channel->diversity, channel->config, slot, block);
    return end_diversity(pipeline, error);
}

bool pipeline_set_away(struct pipeline *pipeline, size_t slot, struct error *error)
{
    struct diversity *diversity = begin_diversity(pipeline);
    diversity->set_away(diversity, (int)slot);
    return end_diversity(pipeline, error);
}

bool pipeline_take_back(struct pipeline *pipeline, size_t slot, struct error *error)
{
    struct diversity *diversity = begin_diversity(pipeline);
    diversity->take_back(diversity, (int)slot);
    return end_diversity(pipeline, error);
}

static bool flush_diversity(struct pipeline *pipeline, struct error *error)
{
    struct diversity *diversity = begin_diversity(pipeline);
    diversity->flush(diversity);
    return end_diversity(pipeline, error);
}

// The whole pipeline. One that takes bits has no receiver.

bool pipeline_drain(struct pipeline *pipeline, struct error *error)
{
    struct receiver *receiver = pipeline->backend.receiver;
    const double began_s = clock_now_s();
    return !receiver || end_step(pipeline, began_s, receiver->drain(receiver, error));
}

static bool flush_and(struct pipeline *pipeline, void (*release)(struct channel *channel),
                      struct error *error)
{
    struct receiver *receiver = pipeline->backend.receiver;
    if (pipeline->channels[0]->diversity && !flush_diversity(pipeline, error))
        return false;
    const double began_s = clock_now_s();
    const bool worked = !receiver || receiver->flush(receiver, error);
    for (size_t index = 0; index < pipeline->channel_count; index++)
        release(pipeline->channels[index]);
    return !receiver || end_step(pipeline, began_s, worked);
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

static void read_input_levels(const struct channel *channel, enum meter_span span,
                              struct status *status)
{
    for (size_t slot = 0; slot < channel->config->input_count; slot++) {
        const size_t input = channel->config->inputs[slot];
        const struct channel_config *first = channel->settings->channels;
        while (!channel_takes_input(first, input))
            first++;
        if (first == channel->config)
            status->inputs[input].level_dbfs =
                channel->diversity
                    ? diversity_stage_input_level_dbfs(channel->diversity, slot, span)
                    : meter_input_level_dbfs(&channel->meter, span);
    }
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
        read_input_levels(channel, span, status);
    }
}
