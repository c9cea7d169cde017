// Decides which of the channels on the host share a channelizer, and how far each is decimated.
// They share one only if that is clearly cheaper, by the costs in cost.h.
#pragma once

#include "daemon/config/settings.h"

struct band_plan {
    size_t most_decimation;           // which the channelizer is designed for; 0 if there is none
    size_t decimations[MAX_CHANNELS]; // 0 for a channel that is better off alone
    double cost;                      // of the channelizer and all behind it, in cores
};

// The channels have the same input.
struct band_plan band_plan_make(const struct receiver_settings *channels, size_t channel_count);
