// What the receiver says about itself, on the status socket and in a report.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/base/field.h"
#include "daemon/base/text.h"
#include "daemon/config/settings.h"
#include "daemon/sink/status.h"
#include "daemon/source/stream_report.h"
#include "daemon/status/hints.h"
#include "dsp/equalizer/equalizer.h"
#include "dsp/pcm/bert.h"
#include "dsp/pcm/frame_sync.h"

enum input_state {
    INPUT_WAITING,
    INPUT_STREAMING,
    INPUT_STALLED,
};

struct input_status {
    enum input_state state;
    const char *endpoint; // NULL but in the daemon
    uint64_t samples;     // the dropped ones too
    uint64_t dropped_samples;
    struct stream_report stream;
    struct optional_number level_dbfs;
    bool is_recorded;
    struct output_status recording;
};

struct fallback_status {
    const char *cause;     // NULL unless the CPU has taken over from a GPU
    uint64_t lost_samples; // that the GPU had been given, and had not decided
};

struct reload_status {
    uint64_t applied, refused;
    struct error last_error; // of the latest; empty if it had none
};

struct channel_status {
    const char *name;
    const char *backend;
    struct fallback_status fallback;
    enum resampler_kind resampler;
    double load; // of its pipeline, which other channels may share
    struct optional_number latency_ms;
    bool locked;
    uint64_t bits;
    uint64_t locked_bits;
    uint64_t lock_losses;
    struct optional_number ebn0_db;
    struct optional_number frequency_offset_hz;
    struct optional_number bit_rate_hz;
    struct optional_number mod_index;
    struct optional_number level_dbfs;
    struct optional_number window_bits;

    bool has_equalizer, has_frames, has_bert;
    struct equalizer_view equalizer;
    struct frame_status frames;
    struct bert_status bert;
    size_t output_count;
    const struct output_status *outputs;
};

struct status {
    double uptime_s;
    const struct reload_status *reloads; // NULL but in the daemon
    const struct hints *hints;           // or NULL
    struct input_status input;
    size_t channel_count;
    struct channel_status channels[MAX_CHANNELS];
};

// That of the busiest pipeline.
double status_load(const struct status *status);

// "Eb/N0 12.9 dB, carrier ...", for a channel whose estimates are set.
struct phrase status_describe_link(const struct channel_status *channel);
