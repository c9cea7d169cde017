// The channel filter's taps, as its kernels take them.
#pragma once

#include "dsp/base/segment.h"

enum {
    FILTER_REACH_BITS = 4,
    FILTER_REACH_SAMPLES = FILTER_REACH_BITS * SAMPLES_PER_BIT,
};

// The filter is symmetric.
struct filter_taps {
    float from_middle[1 + FILTER_REACH_SAMPLES];
};
