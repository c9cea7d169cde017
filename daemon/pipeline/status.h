// A snapshot of the whole receiver, for the status socket, the monitor, the log and a report. Each
// stage, source and sink declares the struct of its own figures; this only puts them together.
// daemon/status/status_table.c says how each is shown.
#pragma once

#include <pthread.h>

#include "daemon/config/settings.h"
#include "daemon/sink/status.h"
#include "daemon/source/stream_report.h"
#include "dsp/equalizer/equalizer.h"
#include "dsp/interference/canceller.h"
#include "dsp/pcm/bert.h"
#include "dsp/pcm/frame_sync.h"

struct hints;
struct pipeline;
struct pipeline_set;

enum input_state {
    INPUT_WAITING, // for the first sample
    INPUT_STREAMING,
    INPUT_STALLED, // samples have stopped coming
};

struct input_status {
    const char *name; // NULL or empty unless it is listed
    enum input_state state;
    const char *endpoint; // NULL outside the daemon
    uint64_t samples;     // that arrived, including the dropped ones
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
    struct error last_error; // of the latest reload; empty if it had none
};

// What one of a channel's inputs gives to it.
struct branch_status {
    const char *name;
    size_t input; // its position in the status
    enum input_role role;
    struct optional_number level_dbfs, ebn0_db, frequency_offset_hz, error_rate, delay_bits;
    double share;
    bool is_notching, is_equalizing;
};

// Without a diversity stage, there is one branch, which has only its name and its input.
struct diversity_status {
    struct optional_number gain_db;
    size_t count;
    struct branch_status branches[MAX_INPUTS];
};

struct channel_status {
    const char *name;
    const char *backend;
    struct fallback_status fallback;
    enum resampler_kind resampler;
    double load; // seconds of work for each second of input, in a pipeline that others may share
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

    bool has_diversity, has_notch, has_blanker, has_equalizer, has_frames, has_bert;
    struct diversity_status diversity;
    struct interference_view interference;
    struct equalizer_view equalizer;
    struct frame_status frames;
    struct bert_status bert;
    size_t output_count;
    const struct output_status *outputs;
};

struct status {
    double uptime_s;
    const struct reload_status *reloads; // NULL outside the daemon
    // One for each input, or NULL. What has only one input reads the first by its own name.
    union {
        const struct hints *hints, *hints_of_input[MAX_INPUTS];
    };
    size_t input_count;
    union {
        struct input_status input, inputs[MAX_INPUTS];
    };
    size_t channel_count;
    struct channel_status channels[MAX_CHANNELS];
};

// The status that goes with settings_view_input. It has no hints.
void status_view_input(const struct status *status, size_t input, struct status *view);

bool status_takes_input(const struct channel_status *channel, size_t input);

// Whether none of the channel's inputs is streaming, and one has been. NULL stands for any channel.
bool status_is_stalled(const struct status *status, const struct channel_status *channel);

// The load of the busiest pipeline.
double status_load(const struct status *status);

// "input", or "input NAME" for a listed one.
struct phrase status_name_input(const char *name);

// "Eb/N0 12.9 dB, carrier ...", for a channel whose estimates are set.
struct phrase status_describe_link(const struct channel_status *channel);

// Where the pipelines' threads leave their recent status, for any thread to read.
struct shared_status {
    pthread_mutex_t lock; // held only to fill in or copy the status
    struct status status;
};

// This reads every pipeline, so call it before their threads start. There is nothing to close.
void shared_status_init(struct shared_status *shared, const struct pipeline_set *set);
// For the pipeline's own thread.
void shared_status_update(struct shared_status *shared, const struct pipeline *pipeline);
struct status shared_status_read(struct shared_status *shared);
