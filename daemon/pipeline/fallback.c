// From a GPU that has failed to the CPU.
#include "daemon/pipeline/pipeline_set.h"
#include "dsp/base/memory.h"
#include "dsp/receiver/host_receiver.h"

// It has the channel, but does not own it yet.
static struct pipeline *open_stand_in(const struct input_config *input, struct channel *channel,
                                      struct error *error)
{
    struct pipeline *pipeline = allocate_aligned(sizeof *pipeline, error);
    const struct receiver_settings settings = backend_settings(input, channel->config);
    channel->receiver_offset_hz = settings.frequency_offset_hz;
    if (pipeline && !backend_open_host(&pipeline->backend, &settings, channel_sink(channel),
                                       PLACEMENT_HOST, 0, error)) {
        pipeline_destroy(pipeline);
        return NULL;
    }
    return pipeline;
}

bool pipeline_set_fall_back(struct pipeline_set *set, size_t index, uint64_t next_sample,
                            const struct error *cause, struct error *error)
{
    struct pipeline *wreck = set->pipelines[index], *stand_ins[MAX_CHANNELS];
    size_t count = 0;
    *error = *cause;
    while (count < wreck->channel_count &&
           wreck->channels[count]->config->detector.backend == BACKEND_AUTO &&
           (stand_ins[count] = open_stand_in(&set->settings->input, wreck->channels[count], error)))
        count++;
    if (count < wreck->channel_count) {
        while (count > 0)
            pipeline_destroy(stand_ins[--count]);
        return false;
    }
    for (size_t member = 0; member < count; member++) {
        struct channel *channel = wreck->channels[member];
        struct pipeline *pipeline = stand_ins[member];
        pipeline->channels[pipeline->channel_count++] = channel;
        const uint64_t own_sample = next_sample - channel->first_sample;
        channel->fallback_cause = *cause;
        channel->fallback = (struct fallback_status){
            channel->fallback_cause.text,
            (uint64_t)fmax((double)own_sample - channel->reached.sample, 0)};
        const struct input_gap gap = {(double)(next_sample - channel->fallback.lost_samples),
                                      (double)next_sample};
        channel_begin_gap(channel, gap);
        host_receiver_resume(pipeline->backend.receiver, channel->reached, own_sample);
        channel_end_gap(channel, gap);
        pipeline->next_sample = next_sample;
        pipeline_set_place(set, member == 0 ? index : set->count, pipeline);
    }
    wreck->channel_count = 0;
    wreck->earlier_wreck = set->latest_wreck;
    set->latest_wreck = wreck;
    return true;
}
