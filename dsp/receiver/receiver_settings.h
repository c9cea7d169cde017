// What a receiver is told, the limits on that, and what follows for each of its stages.
#pragma once

#include <stdbool.h>

#include "dsp/base/error.h"
#include "dsp/base/iq_format.h"
#include "dsp/base/simd.h"
#include "dsp/cpm/waveform.h"
#include "dsp/equalizer/equalizer_core.h"
#include "dsp/frontend/settings.h"
#include "dsp/interference/canceller.h"

#define RECEIVER_MIN_SAMPLES_PER_BIT LEAST_INPUT_SAMPLES_PER_BIT
#define RECEIVER_MAX_SAMPLES_PER_BIT 100000.0
#define RECEIVER_MIN_MOD_INDEX       0.3
#define RECEIVER_MAX_MOD_INDEX       10.0
// The tones of a wider signal do not fit into 7 samples a bit.
#define PCM_FM_MAX_MOD_INDEX 2.5
// In bit rates. The search holds some hundreds of bits of the whole range: up to 100 MB at this.
#define RECEIVER_MAX_SEARCH_RANGE 500.0

// Each has its row in the list of waveforms in receiver_settings.c.
enum modulation {
    MODULATION_PCM_FM,   // unless its stated index is too wide
    MODULATION_WIDE_FSK, // only on the host
};

struct receiver_settings {
    enum iq_format format;
    bool swap_iq;
    bool keeps_dc, keeps_tones, keeps_pulses;
    bool has_carrier_line; // as biphase has; it may lie at 0 Hz, and is no DC
    double sample_rate_hz;
    double bit_rate_hz;
    double frequency_offset_hz; // within half the sample rate
    double search_range_hz;     // either side of that
    bool mod_index_is_known;
    double mod_index; // the nominal value, if it is known
    enum modulation modulation;
    enum premod premod;
    enum resampler_kind resampler;
    bool equalizes;
    struct detection detection;
    double look_ahead_s; // the bound of look_ahead.h, or 0 for none
    enum simd_level simd;
};

static inline double nominal_samples_per_bit(const struct receiver_settings *settings)
{
    return settings->sample_rate_hz / settings->bit_rate_hz;
}

static inline enum modulation modulation_of(const struct receiver_settings *settings)
{
    return settings->mod_index_is_known && settings->mod_index > PCM_FM_MAX_MOD_INDEX
               ? MODULATION_WIDE_FSK
               : settings->modulation;
}

bool receiver_check_settings(const struct receiver_settings *settings, struct error *error);

// The same on the host and on a GPU.
struct stage_settings {
    struct front_end_settings front_end;
    struct canceller_settings canceller;
    bool equalizes;
    struct equalizer_settings equalizer;
    const struct waveform *waveform;
    struct waveform_settings demodulator;
};

struct stage_settings stage_settings_of(const struct receiver_settings *settings);

// `step_samples` is the front end's: input samples for each that it puts out.
struct input_rates input_rates_of(const struct receiver_settings *settings, double step_samples);
