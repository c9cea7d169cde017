// All that a synchroniser works out from its settings, before it sees a sample. The host makes it
// for a GPU's as well.
#pragma once

#include "dsp/cpm/waveform.h"
#include "dsp/frontend/channel_filter.h"
#include "dsp/pcmfm/lock_detector_core.h"
#include "dsp/pcmfm/search_grid_core.h"

struct sync_design {
    struct tuning_grid grid;
    struct reference_phases waveform;
    struct filter_taps filter;
    struct channel_noise noise;
    struct detection detection;
};

bool sync_design_make(struct sync_design *design, const struct waveform_settings *settings,
                      enum simd_level simd, struct error *error);

// The channel filter's noise bandwidth, in bit rates.
PORTABLE float sync_design_noise_width(const struct sync_design *design)
{
    return (float)SAMPLES_PER_BIT * design->noise.correlations[0];
}
