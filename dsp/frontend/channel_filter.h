// The channel filter, which keeps neighbours and most of the noise out of the synchroniser.
#pragma once

#include "dsp/frontend/filter_taps.h"

void channel_filter_design(struct filter_taps *filter, double half_width_bit_rates);

// One of those in struct channel_noise.
float channel_filter_noise_correlation(const struct filter_taps *filter, int lag);
