// What each stage of a receiver is told, on the host or on a GPU.
#pragma once

#include "dsp/receiver/receiver_settings.h"

// In bit rates, either side. A wider search is for the front end.
#define WIDEST_SYNC_RANGE 0.5
// A stated index may be off by this share of itself.
#define INDEX_TOLERANCE 0.2

struct front_end_settings {
    enum resampler_kind resampler;
    enum iq_format format;
    bool swap_iq;
    bool keeps_dc;
    bool trusts_mean_as_dc; // where no signal shows
    double samples_per_bit;
    double offset_cycles_per_sample;
    double delay_samples;      // how late the input is already
    double passband_bit_rates; // either side of the offset: what must be free of aliases
};

static inline bool is_within_capture(double offset_cycles_per_sample)
{
    return offset_cycles_per_sample >= -0.5 && offset_cycles_per_sample <= 0.5;
}

// Where the front end seeks the signal.
struct band {
    double range_bit_rates; // either side of the offset; 0 if the synchroniser's search is enough
    double mod_index;       // of the signal sought, roughly
};

struct equalizer_settings {
    bool is_enabled;
    double bit_rate_hz;
};

struct sync_settings {
    enum premod premod;
    struct detection detection;
    double search_range_bit_rates;
    bool mod_index_is_known;
    double mod_index;
    double input_samples_per_bit; // below 7, the noise does not fill the resampled band
};

struct stage_settings {
    struct front_end_settings front_end;
    struct band band;
    struct equalizer_settings equalizer;
    struct sync_settings sync;
};

struct stage_settings stage_settings_of(const struct receiver_settings *settings);

// The channel filter's cutoff, either side of the nominal carrier.
double channel_half_width_bit_rates(const struct sync_settings *settings);
