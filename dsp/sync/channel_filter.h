// The channel filter, which keeps neighbours and most of the noise out of the synchroniser.
#pragma once

#include "dsp/sync/model.h"

void channel_filter_design(struct filter_taps *filter, const struct sync_settings *settings);

// Takes a cell into the strip, and filters the cell before it.
void channel_filter_run(const struct filter_taps *filter, const struct kernels *kernels,
                        struct sample_strip *strip, const struct cell_samples *newest,
                        struct cell_samples *filtered);

// One of those in struct channel_noise.
float channel_filter_noise_correlation(const struct filter_taps *filter, int lag);
