#include "daemon/pipeline/placement.h"

static bool wants_whole_gpu(const struct channel_config *channel)
{
    return channel->resampler == RESAMPLER_FUSED && channel->detector.backend != BACKEND_CPU;
}

static bool share_a_receiver(const struct channel_config *first,
                             const struct channel_config *second)
{
    return wants_whole_gpu(first) && wants_whole_gpu(second) &&
           first->detector.device == second->detector.device;
}

size_t place_channels(const struct channel_config *channels, size_t channel_count,
                      struct channel_group groups[MAX_CHANNELS])
{
    size_t group_count = 0;
    for (size_t index = 0; index < channel_count; index++) {
        const struct channel_config *channel = &channels[index];
        size_t at = 0;
        while (at < group_count && !share_a_receiver(&channels[groups[at].members[0]], channel))
            at++;
        if (at == group_count)
            groups[group_count++] =
                (struct channel_group){.is_wholly_on_gpu = wants_whole_gpu(channel)};
        groups[at].members[groups[at].count++] = index;
    }
    return group_count;
}
