// The channel filter, which keeps neighbours and most of the noise out of the synchroniser.
#pragma once

#include "dsp/pcmfm/model.h"

void channel_filter_design(struct filter_taps *filter, const struct sync_settings *settings);

// One of those in struct channel_noise.
float channel_filter_noise_correlation(const struct filter_taps *filter, int lag);
