// What the front end is told, on the host or on a GPU.
#pragma once

#include <stdbool.h>

#include "dsp/base/iq_format.h"

enum resampler_kind {
    RESAMPLER_LIQUID,
    RESAMPLER_FUSED,
};

struct front_end_settings {
    enum resampler_kind resampler;
    enum iq_format format;
    bool swap_iq;
    bool keeps_dc;
    bool trusts_mean_as_dc; // where no signal shows
    double samples_per_bit;
    double offset_cycles_per_sample;
    double delay_samples;       // how late the input is already
    double passband_bit_rates;  // either side of the offset: what must be free of aliases
    double afc_range_bit_rates; // either side of the offset; 0 for no AFC
    double mod_index;           // roughly, of the signal that the AFC seeks
};

static inline bool is_within_capture(double offset_cycles_per_sample)
{
    return offset_cycles_per_sample >= -0.5 && offset_cycles_per_sample <= 0.5;
}

// The NCO frequency that moves a signal at this offset to 0 Hz. Swapping I and Q mirrors the
// spectrum, which puts the signal on the other side.
static inline double nco_cycles_per_sample(double offset_cycles_per_sample, bool swap_iq)
{
    return swap_iq ? offset_cycles_per_sample : -offset_cycles_per_sample;
}
