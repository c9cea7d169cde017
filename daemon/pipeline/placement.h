// Sorts the channels into pipelines.
#pragma once

#include "daemon/config/settings.h"

// The channels of one receiver.
struct channel_group {
    bool is_wholly_on_gpu; // if not, it has one channel and a receiver on the host
    size_t count;
    size_t members[MAX_CHANNELS]; // positions among the settings' channels
};

// Fused channels that may run on the same GPU share a group, so that the samples go up once. It
// asks no GPU whether it works. Returns the number of groups, ordered by their first channels.
size_t place_channels(const struct channel_config *channels, size_t channel_count,
                      struct channel_group groups[MAX_CHANNELS]);
