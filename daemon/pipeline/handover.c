// From the pipelines of one setting to those of the next.
#include <stdlib.h>

#include "daemon/config/compare.h"
#include "daemon/pipeline/pipeline_set.h"

void pipeline_set_mark_ending(struct pipeline_set *running, const struct settings *next)
{
    for (size_t index = 0; index < running->count; index++) {
        const struct pipeline *pipeline = running->pipelines[index];
        for (size_t member = 0; member < pipeline->channel_count; member++) {
            struct channel *channel = pipeline->channels[member];
            channel->is_ending =
                !settings_find_same_channel(next, running->settings, channel->config);
        }
    }
}

// False, and nothing is done, if all its channels are ending.
static bool adopt(struct pipeline_set *set, const struct settings *earlier,
                  struct pipeline *pipeline, const struct output_plan *outputs)
{
    if (pipeline_count_ending(pipeline) == pipeline->channel_count)
        return false;
    size_t kept = 0;
    for (size_t member = 0; member < pipeline->channel_count; member++) {
        struct channel *channel = pipeline->channels[member];
        if (channel->is_ending) { // only a GPU's receiver has several
            cuda_receiver_remove_channel(pipeline->backend.receiver, kept);
            channel_close(channel);
            free(channel);
            continue;
        }
        const struct channel_config *same =
            settings_find_same_channel(set->settings, earlier, channel->config);
        channel_take_settings(channel, set->settings, (size_t)(same - set->settings->channels),
                              outputs);
        pipeline->channels[kept++] = channel;
    }
    pipeline->channel_count = kept;
    pipeline_set_place(set, set->count, pipeline);
    return true;
}

void pipeline_set_take_over(struct pipeline_set *set, struct pipeline_set *running,
                            const struct output_plan *outputs, uint64_t next_sample)
{
    for (size_t index = 0; index < set->count; index++) {
        set->pipelines[index]->next_sample = next_sample;
        for (size_t member = 0; member < set->pipelines[index]->channel_count; member++) {
            struct channel *channel = set->pipelines[index]->channels[member];
            channel->first_sample = next_sample;
            channel->decided_samples = (double)next_sample;
        }
    }
    size_t left = 0;
    for (size_t index = 0; index < running->count; index++)
        if (!adopt(set, running->settings, running->pipelines[index], outputs))
            running->pipelines[left++] = running->pipelines[index];
    running->count = left;
    set->latest_wreck = running->latest_wreck;
    running->latest_wreck = NULL;
}
