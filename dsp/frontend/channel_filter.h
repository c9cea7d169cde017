// The channel filter, which keeps neighbours and most of the noise out of the synchroniser.
#pragma once

#include "dsp/base/segment.h"

// The channel filter's taps, as its kernels take them.

enum {
    FILTER_REACH_BITS = 4,
    FILTER_REACH_SAMPLES = FILTER_REACH_BITS * SAMPLES_PER_BIT,
};

// The filter is symmetric.
struct filter_taps {
    float from_middle[1 + FILTER_REACH_SAMPLES];
};

void channel_filter_design(struct filter_taps *filter, double half_width_bit_rates);

// One of those in struct channel_noise.
float channel_filter_noise_correlation(const struct filter_taps *filter, int lag);
