// The receiver's settings, gathered from defaults, a file and the command line, in that order.
// Each remembers where it came from, so that a refusal can point there.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "daemon/common/endpoint.h"
#include "daemon/common/field.h"
#include "daemon/config/keys.h"
#include "dsp/detection.h"
#include "dsp/error.h"
#include "dsp/iq_format.h"
#include "dsp/premod.h"
#include "dsp/receiver_settings.h"

enum input_socket {
    INPUT_SUB,
    INPUT_PULL,
};

enum backend_kind {
    BACKEND_AUTO,
    BACKEND_CPU,
    BACKEND_CUDA,
};

enum output_format {
    OUTPUT_PACKED,
    OUTPUT_UNPACKED,
    OUTPUT_SOFT,
};

enum {
    CHOICE_AUTO = -1,
    MAX_CHANNELS = 64, // each may take a thread, a socket and some megabytes
    MAX_NAME_LETTERS = 32,
};

struct input_config {
    struct endpoint endpoint;
    enum input_socket socket;
    bool bind;
    enum iq_format format;
    double sample_rate_hz;
    struct optional_number center_frequency_hz;
    bool swap_iq;
    double buffer_ms;
};

struct signal_config {
    double bit_rate_hz;
    double frequency_offset_hz;
    struct optional_number frequency_hz;
    struct optional_number search_range_hz; // always set once the settings are finished
    struct optional_number mod_index;
    enum premod premod;
};

struct detector_config {
    struct detection detection;
    enum backend_kind backend;
    int64_t device;
    int simd; // an enum simd_level, or CHOICE_AUTO
};

struct output_config {
    struct endpoint endpoint;
    enum output_format format;
};

struct origin {
    const char *source; // a file's path or a flag, borrowed from the caller; or NULL
    unsigned line;      // 0 if there is none
};

struct mention {
    bool given;
    struct origin origin; // for a key that was not given, where it would belong
};

// One signal within the input, and what becomes of it.
struct channel_config {
    char name[MAX_NAME_LETTERS + 1];
    bool is_listed; // under `channels`, and so named in messages
    struct signal_config signal;
    enum resampler_kind resampler;
    struct detector_config detector;
    struct output_config output;
    struct mention mentions[KEY_COUNT];
};

struct settings {
    struct input_config input;
    struct endpoint status_endpoint;
    // The groups at the top of the file. It also keeps the mentions of the keys above.
    struct channel_config top;
    // Without a list there is one, "main". Finishing fills in from `top` what they were not given.
    size_t channel_count;
    struct channel_config channels[MAX_CHANNELS];
};

enum settings_purpose {
    SETTINGS_FOR_DAEMON,
    SETTINGS_FOR_FILE, // needs no endpoints and no input buffer
};

void settings_init(struct settings *settings);
bool settings_read_file(struct settings *settings, const char *path, struct error *error);

// `scope` is one of the settings' channels, or their `top`.
bool settings_assign(struct settings *settings, struct channel_config *scope, enum key key,
                     const char *value, struct origin origin, struct error *error);

// Likewise, for the key named GROUP.MEMBER. A NULL value stands for a list or group, and is
// refused.
bool settings_assign_by_name(struct settings *settings, struct channel_config *scope,
                             const char *name, const char *value, struct origin origin,
                             struct error *error);

// The first takes the place of "main". NULL if the name is unfit or taken, or there are too many.
struct channel_config *settings_add_channel(struct settings *settings, const char *name,
                                            struct origin origin, struct error *error);

// Applies --set's KEY=VALUE arguments in turn.
bool settings_override(struct settings *settings, const struct text_list *assignments,
                       struct error *error);

// Checks that nothing is missing and that all can work together, and fills in what follows from
// other settings.
bool settings_finish(struct settings *settings, enum settings_purpose purpose, struct error *error);

// As a configuration file that gives the same settings.
void settings_print(const struct settings *settings, FILE *file);

// A key's name as --set would have it: after "channels.NAME." for a listed channel.
struct phrase settings_path(const struct channel_config *scope, const char *name);

// Sets the error to "FILE:LINE: NAME: " and the reason, and returns false.
bool origin_refuse(struct origin origin, const char *name, struct error *error, const char *format,
                   ...) __attribute__((format(printf, 4, 5)));
