// All of the receiver's settings, gathered from defaults, a file and the command line, in that
// order. Each key remembers its origin, so that a refusal can point there.
//
// They are made in three steps: settings_init, any of the functions that assign keys, and
// settings_validate. The structs for the input, a sink and an encoder belong to those folders.
#pragma once

#include "daemon/config/keys.h"
#include "daemon/format/settings.h"
#include "daemon/sink/settings.h"
#include "daemon/source/settings.h"
#include "dsp/cpm/premod.h"
#include "dsp/cpm/waveform.h"
#include "dsp/pcm/frame_format.h"
#include "dsp/pcm/line_code.h"
#include "dsp/pcm/pattern.h"
#include "dsp/receiver/receiver_settings.h"

enum backend_kind {
    BACKEND_AUTO,
    BACKEND_CPU,
    BACKEND_CUDA,
};

enum {
    CHOICE_AUTO = -1,
    CHOICE_NONE = -1,
    MAX_CHANNELS = 64, // each may take a thread, a socket and some megabytes
    MAX_OUTPUTS = 8,   // of each channel
};

struct signal_config {
    double bit_rate_hz;
    double frequency_offset_hz;
    struct optional_number frequency_hz;
    struct optional_number search_range_hz; // always set once validated
    struct optional_number mod_index;
    enum premod premod;
    int removes_dc; // a bool, or CHOICE_AUTO
    struct optional_number look_ahead_ms;
    double look_ahead_s; // what follows from that once validated; 0 is no limit
};

// Where the signal lies once the radio has been retuned to that centre.
static inline double signal_offset_hz(const struct signal_config *signal,
                                      double center_frequency_hz)
{
    return signal->frequency_hz.is_set ? signal->frequency_hz.value - center_frequency_hz
                                       : signal->frequency_offset_hz;
}

struct detector_config {
    struct detection detection;
    enum backend_kind backend;
    int64_t device;
    int simd; // an enum simd_level, or CHOICE_AUTO
};

// A frame's shape as a user gives it, in keys or in the generator's flags.
struct frame_config {
    struct hex_number sync_pattern;
    struct optional_number sync_bits, frame_bits;
};

static inline bool frame_config_has_pattern(const struct frame_config *frames)
{
    return frames->sync_pattern.digits > 0;
}

// Checks that the three fit together, and fills in the pattern's length. If they do not, `culprit`
// is the key to blame.
bool frame_config_validate(struct frame_config *frames, enum key *culprit, struct error *error);

// The config must have been validated.
struct frame_format frame_config_format(const struct frame_config *frames);

struct pcm_config {
    enum line_code code;
    bool invert;
    struct frame_config frames;
    int64_t word_bits;
    struct optional_number search_errors, lock_errors; // set once validated, if there are frames
    int64_t check_frames, flywheel_frames, slip_bits;
    int bert; // an enum pattern_kind, or CHOICE_NONE
};

// Where a key was given; or, for one that was not, where it would belong.
struct origin {
    const char *source; // a file's path or a flag, borrowed from the caller; or NULL
    unsigned line;      // 0 if there is none
    bool given;
};

static inline bool origin_is_flag(struct origin origin)
{
    return origin.given && origin.line == 0;
}

static inline void origins_fill(struct origin *each, size_t count, struct origin origin)
{
    for (size_t index = 0; index < count; index++)
        each[index] = origin;
}

struct output_config {
    struct sink_settings sink;
    enum output_format format;
    int64_t dqe_bits;
    struct origin origins[OUTPUT_KEY_COUNT];
};

// One source of samples or bits.
struct input_entry {
    char name[MAX_NAME_LETTERS + 1]; // empty unless it is listed under `inputs`
    struct input_config config;
    struct origin origins[INPUT_KEY_COUNT];
};

// One signal, in one input or in several, with its receiver and its outputs.
struct channel_config {
    char name[MAX_NAME_LETTERS + 1];
    bool is_listed;   // under `channels`, and so named in messages
    struct path from; // the names of its inputs, between NAME_SEPARATORS; empty for all
    struct origin from_origin;
    size_t input_count; // those inputs' positions, once validated
    size_t inputs[MAX_INPUTS];
    bool takes_bits, has_live_inputs; // likewise
    int64_t max_delay_bits;
    struct signal_config signal;
    int resampler; // an enum resampler_kind, or CHOICE_AUTO
    bool notches, blanks, equalizes;
    struct detector_config detector;
    struct pcm_config pcm;
    size_t output_count; // 1 or more
    struct output_config outputs[MAX_OUTPUTS];
    struct origin origins[KEY_COUNT]; // those of the outputs' keys are unused
};

struct settings {
    // The group at the top level, which is the inputs' defaults. Validating makes it the first
    // input.
    struct input_config input;
    // Without a list there is one, which has no name. Validating fills in what they lack.
    size_t input_count;
    struct input_entry inputs[MAX_INPUTS];
    struct endpoint status_endpoint;
    struct socket_keys status_keys;
    struct endpoint monitor_endpoint;
    struct path monitor_hosts;
    // The groups at the top level, which are the channels' defaults. It also holds the origins of
    // the keys above.
    struct channel_config top;
    // Without a list there is one, "main". Validating fills in from `top` what they lack.
    size_t channel_count;
    struct channel_config channels[MAX_CHANNELS];
};

enum settings_purpose {
    SETTINGS_FOR_DAEMON,
    SETTINGS_FOR_TOOL, // for the tool: no sockets or input buffer, and only files that flags name
};

// Gives every key its default.
void settings_init(struct settings *settings);
bool settings_read_file(struct settings *settings, const char *path, struct error *error);

// `scope` is one of the settings' channels, or their `top`. An output's key goes to the first
// output.
bool settings_assign(struct settings *settings, struct channel_config *scope, enum key key,
                     const char *value, struct origin origin, struct error *error);

// Likewise, for a key that is named GROUP.MEMBER or output.POSITION.MEMBER. A NULL value stands for
// a list or group, and is refused.
bool settings_assign_by_name(struct settings *settings, struct channel_config *scope,
                             const char *name, const char *value, struct origin origin,
                             struct error *error);

// The first channel that is added replaces "main". NULL if the name is invalid or taken, or there
// are too many.
struct channel_config *settings_add_channel(struct settings *settings, const char *name,
                                            struct origin origin, struct error *error);

// Likewise for an input. The first that is added replaces the one without a name.
struct input_entry *settings_add_input(struct settings *settings, const char *name,
                                       struct origin origin, struct error *error);
// `word` is an input's name or its position.
bool settings_find_input(const struct settings *settings, const char *word, size_t *position,
                         struct error *error);
// `member` is the key's name within the group `input`.
bool settings_assign_to_input(struct input_entry *input, const char *member, const char *value,
                              struct origin origin, struct error *error);
// Gives the input the top level's value of each key that it lacks.
void settings_inherit_input(const struct settings *settings, struct input_entry *input);

// Fills in a channel's `inputs` from its `from`, as validating does.
bool settings_list_inputs(const struct settings *settings, struct channel_config *channel,
                          struct error *error);

// Sets the inputs that the channel takes, from their names. NULL is refused, as above.
bool settings_assign_from(struct channel_config *channel, const char *names, struct origin origin,
                          struct error *error);

// The output at that position, which is added if it is the next. NULL if it is further on, or there
// are too many.
struct output_config *settings_reach_output(struct channel_config *scope, size_t position,
                                            struct origin origin, struct error *error);

// Applies --set's KEY=VALUE arguments in turn.
bool settings_override(struct settings *settings, const struct text_list *assignments,
                       struct error *error);

// Checks that nothing is missing and that all can work together, and fills in what follows from
// other settings.
bool settings_validate(struct settings *settings, enum settings_purpose purpose,
                       struct error *error);

// Validates only as much as opening the input's socket needs.
bool settings_validate_input(struct settings *settings, struct error *error);

// All three steps, for the daemon: from the file at `path`, and then the arguments of --set.
bool settings_load(struct settings *settings, const char *path, const struct text_list *assignments,
                   struct error *error);

// The machine's physical memory, which bounds the input's buffers.
double machine_memory_bytes(void);

// Prints a configuration file that gives the same settings.
void settings_print(const struct settings *settings, FILE *file);
// The same, without the keys that were left to their defaults.
void settings_print_given(const struct settings *settings, FILE *file);

// A key's name as --set would have it: after "channels.NAME." for a listed channel.
struct phrase settings_path(const struct channel_config *scope, const char *name);

// The same for an input's key: after "inputs.NAME." for a listed input.
struct phrase settings_input_path(const struct input_entry *input, enum key key);

// What concerns one input alone sees a receiver that has only that input. This makes its settings
// in `view`, which is zeroed, with the channels that take the input in their order.
void settings_view_input(const struct settings *settings, size_t input, struct settings *view);

static inline bool channel_takes_input(const struct channel_config *channel, size_t input)
{
    for (size_t slot = 0; slot < channel->input_count; slot++)
        if (channel->inputs[slot] == input)
            return true;
    return false;
}

static inline const struct input_config *
channel_input(const struct settings *settings, const struct channel_config *channel, size_t slot)
{
    return &settings->inputs[channel->inputs[slot]].config;
}

// Whether its inputs pass a diversity stage, as bits do even from one.
static inline bool channel_has_diversity(const struct channel_config *channel)
{
    return channel->input_count > 1 || channel->takes_bits;
}

// What the encoder of the channel's output at that position needs, once the settings are validated.
struct encoder_settings settings_for_encoder(const struct channel_config *channel, size_t position);

// The rate of symbols on the link, which is twice the bit rate for a biphase code.
static inline double symbol_rate_hz(const struct channel_config *channel)
{
    return channel->signal.bit_rate_hz * symbols_per_bit(channel->pcm.code);
}

static inline enum resampler_kind resampler_of(const struct channel_config *channel)
{
    const int kind = channel->resampler;
    return kind == CHOICE_AUTO ? RESAMPLER_FUSED : (enum resampler_kind)kind;
}

static inline enum simd_level simd_level_of(const struct channel_config *channel)
{
    const int level = channel->detector.simd;
    return level == CHOICE_AUTO ? simd_best_level() : (enum simd_level)level;
}

// Sets the error to "FILE:LINE: NAME: " and the reason, and returns false. The reason may quote the
// error's own text, which is how a cause gets its place.
bool origin_refuse(struct origin origin, const char *name, struct error *error, const char *format,
                   ...) __attribute__((format(printf, 4, 5)));
