// Validates settings as a whole: the rules that tie one key to another, or to this machine. It also
// fills in what follows from other keys. Each refusal names the key, where it was given, and what
// would be accepted.
#include <limits.h>
#include <math.h>
#include <string.h>

#include "daemon/config/key_ref.h"
#include "daemon/config/validate_inputs.h"
#include "daemon/format/encoder.h"
#include "dsp/pcm/frame_sync.h"
#include "dsp/receiver/receiver.h"

// Above the rounding in a difference of radio frequencies, and far below what the receiver notices.
static const double SAME_FREQUENCY_HZ = 1e-3;

// Missing keys, and what a channel inherits from the top level.

static bool check_required(const struct channel_config *channel, struct error *error)
{
    for (enum key key = FIRST_CHANNEL_KEY; key < FIRST_OUTPUT_KEY; key++)
        if (KEYS[key].required && !channel->origins[key].given)
            return REFUSE(channel, key, error, "is missing; expected %s",
                          field_accepted(&KEYS[key]).text);
    return true;
}

// The carrier has two keys, and a channel that gives either inherits neither. Likewise, a channel
// with its own sync pattern does not inherit the length of the top level's.
static bool is_inherited(const struct channel_config *channel, enum key key)
{
    const struct origin *origins = channel->origins;
    if (origins[key].given)
        return false;
    if (key == KEY_SIGNAL_FREQUENCY_OFFSET || key == KEY_SIGNAL_FREQUENCY)
        return !origins[KEY_SIGNAL_FREQUENCY_OFFSET].given && !channel->signal.frequency_hz.is_set;
    return key != KEY_PCM_SYNC_BITS || !origins[KEY_PCM_SYNC_PATTERN].given;
}

static void inherit(struct channel_config *channel, const struct channel_config *top)
{
    const struct channel_config own = *channel;
    for (enum key key = FIRST_CHANNEL_KEY; key < FIRST_OUTPUT_KEY; key++) {
        if (!is_inherited(&own, key))
            continue;
        field_copy(&KEYS[key], top, channel);
        if (top->origins[key].given || !channel->is_listed)
            channel->origins[key] = top->origins[key];
    }
    if (!channel->is_listed) {
        channel->output_count = top->output_count;
        memcpy(channel->outputs, top->outputs, sizeof channel->outputs);
    }
}

// The signal.

static bool check_samples_per_bit(const struct input_entry *input,
                                  const struct channel_config *channel, struct error *error)
{
    const double sample_rate_hz = input->config.sample_rate_hz;
    const double bit_rate_hz = channel->signal.bit_rate_hz;
    const double samples_per_bit = sample_rate_hz / bit_rate_hz;
    const double fewest = RECEIVER_MIN_SAMPLES_PER_BIT * symbols_per_bit(channel->pcm.code);
    if (samples_per_bit >= fewest && samples_per_bit <= RECEIVER_MAX_SAMPLES_PER_BIT)
        return true;
    return REFUSE(channel, KEY_SIGNAL_BIT_RATE, error,
                  "%.12g bit/s at an %s of %.12g Hz is %g samples a bit; "
                  "expected %g to %g samples a bit for %s, so %.12g to %.12g bit/s",
                  bit_rate_hz, settings_input_path(input, KEY_INPUT_SAMPLE_RATE).text,
                  sample_rate_hz, samples_per_bit, fewest, RECEIVER_MAX_SAMPLES_PER_BIT,
                  choice_name(CODE_CHOICES, (int)channel->pcm.code),
                  fmax(sample_rate_hz / RECEIVER_MAX_SAMPLES_PER_BIT, MIN_BIT_RATE_HZ),
                  fmin(sample_rate_hz / fewest, MAX_BIT_RATE_HZ));
}

static bool derive_offset(const struct input_config *input, bool is_first,
                          struct channel_config *channel, struct error *error)
{
    struct signal_config *signal = &channel->signal;
    const struct optional_number center_hz = input->center_frequency_hz;
    if (!center_hz.is_set)
        return REFUSE(
            channel, KEY_SIGNAL_FREQUENCY, error,
            "needs input.center_frequency; give that, or signal.frequency_offset instead");

    const double offset_hz = signal->frequency_hz.value - center_hz.value;
    if (!is_first)
        return true;
    if (channel->origins[KEY_SIGNAL_FREQUENCY_OFFSET].given &&
        fabs(offset_hz - signal->frequency_offset_hz) > SAME_FREQUENCY_HZ)
        return REFUSE(
            channel, KEY_SIGNAL_FREQUENCY_OFFSET, error,
            "%.12g Hz contradicts signal.frequency; expected %.12g Hz, or only one of them",
            signal->frequency_offset_hz, offset_hz);
    signal->frequency_offset_hz = offset_hz;
    return true;
}

// The two keys say the same thing in two ways, so either one as a flag overrides the file's other.
static void prefer_carrier_flag(struct channel_config *channel)
{
    const bool offset_is_flag = origin_is_flag(channel->origins[KEY_SIGNAL_FREQUENCY_OFFSET]);
    const bool frequency_is_flag = origin_is_flag(channel->origins[KEY_SIGNAL_FREQUENCY]);
    if (offset_is_flag && !frequency_is_flag)
        channel->signal.frequency_hz.is_set = false;
    if (frequency_is_flag && !offset_is_flag)
        channel->origins[KEY_SIGNAL_FREQUENCY_OFFSET].given = false;
}

static bool validate_carrier(const struct input_config *input, bool is_first,
                             struct channel_config *channel, struct error *error)
{
    prefer_carrier_flag(channel);
    const struct signal_config *signal = &channel->signal;
    const bool is_absolute = signal->frequency_hz.is_set;
    if (is_absolute && !derive_offset(input, is_first, channel, error))
        return false;

    const double edge_hz = input->sample_rate_hz / 2;
    const double center_hz = is_absolute ? input->center_frequency_hz.value : 0;
    const enum key key = is_absolute ? KEY_SIGNAL_FREQUENCY : KEY_SIGNAL_FREQUENCY_OFFSET;
    const double offset_hz = signal_offset_hz(signal, center_hz);
    return fabs(offset_hz) <= edge_hz ||
           REFUSE(channel, key, error,
                  "%.12g Hz is outside the capture; expected %.12g to %.12g Hz",
                  center_hz + offset_hz, center_hz - edge_hz, center_hz + edge_hz);
}

// Nobody waits for a file's bits, so those keep the whole look-ahead.
static double look_ahead_s_for(struct optional_number given_ms, enum settings_purpose purpose)
{
    const double live_s = 0.7; // with its output's own delay, a bit is out well within a second
    return given_ms.is_set ? given_ms.value / 1e3 : purpose == SETTINGS_FOR_DAEMON ? live_s : 0;
}

static bool validate_search_range(struct channel_config *channel, struct error *error)
{
    struct signal_config *signal = &channel->signal;
    if (!signal->search_range_hz.is_set) // as far as carrier recovery reaches without the AFC
        signal->search_range_hz = (struct optional_number){true, signal->bit_rate_hz / 2};

    const double widest_hz = RECEIVER_MAX_SEARCH_RANGE * signal->bit_rate_hz;
    return signal->search_range_hz.value <= widest_hz ||
           REFUSE(channel, KEY_SIGNAL_SEARCH_RANGE, error,
                  "%.12g Hz is more than %g times the bit rate; expected 0 to %.12g Hz",
                  signal->search_range_hz.value, RECEIVER_MAX_SEARCH_RANGE, widest_hz);
}

static bool check_simd(const struct channel_config *channel, struct error *error)
{
    const int level = channel->detector.simd;
    return level == CHOICE_AUTO || simd_is_usable((enum simd_level)level) ||
           REFUSE(channel, KEY_DETECTOR_SIMD, error,
                  "this CPU cannot run %s; expected auto, or %s at most",
                  simd_level_name((enum simd_level)level), simd_level_name(simd_best_level()));
}

// Frames.

static bool validate_pattern(struct frame_config *frames, struct error *error)
{
    const struct hex_number pattern = frames->sync_pattern;
    if (!frames->sync_bits.is_set)
        frames->sync_bits = (struct optional_number){true, 4 * pattern.digits};
    const int bits = (int)frames->sync_bits.value;
    if (bits < MIN_SYNC_BITS || bits > MAX_SYNC_BITS)
        return error_set(error,
                         "%d digits are %d bits; expected %d to %d bits, or their number given too",
                         pattern.digits, bits, MIN_SYNC_BITS, MAX_SYNC_BITS);
    return pattern.value >> bits == 0 ||
           error_set(error, "does not fit in the %d bits given; expected it right-aligned", bits);
}

bool frame_config_validate(struct frame_config *frames, enum key *culprit, struct error *error)
{
    *culprit = KEY_PCM_SYNC_PATTERN;
    if (!frame_config_has_pattern(frames))
        return !(frames->sync_bits.is_set || frames->frame_bits.is_set) ||
               error_set(error,
                         "is missing, though a length is given; expected hexadecimal digits");
    if (!validate_pattern(frames, error))
        return false;
    *culprit = KEY_PCM_FRAME_BITS;
    return frames->frame_bits.value > frames->sync_bits.value ||
           error_set(error, "%s; expected %g to %d, the sync pattern included",
                     frames->frame_bits.is_set ? "leaves no room for data" : "is missing",
                     frames->sync_bits.value + 1, MAX_FRAME_BITS);
}

struct frame_format frame_config_format(const struct frame_config *frames)
{
    return (struct frame_format){
        .sync_pattern = frames->sync_pattern.value,
        .sync_bits = (size_t)frames->sync_bits.value,
        .frame_bits = (size_t)frames->frame_bits.value,
    };
}

// With half of its bits wrong, a pattern could not be told from its inverse.
static bool check_errors(const struct channel_config *channel, enum key key, double errors,
                         struct error *error)
{
    const double sync_bits = channel->pcm.frames.sync_bits.value;
    return 2 * errors < sync_bits ||
           REFUSE(channel, key, error, "%g are too many for a pattern of %g bits; expected 0 to %g",
                  errors, sync_bits, ceil(sync_bits / 2) - 1);
}

// A tolerance that is left at auto adapts to the other, so that lock is never stricter than search.
static bool validate_tolerances(struct channel_config *channel, struct error *error)
{
    struct optional_number *search = &channel->pcm.search_errors, *lock = &channel->pcm.lock_errors;
    const size_t sync_bits = (size_t)channel->pcm.frames.sync_bits.value;
    if (!lock->is_set)
        *lock = (struct optional_number){true, fmax(usual_lock_errors(sync_bits), search->value)};
    if (!search->is_set)
        *search = (struct optional_number){true, fmin(usual_search_errors(sync_bits), lock->value)};
    return check_errors(channel, KEY_PCM_SEARCH_ERRORS, search->value, error) &&
           check_errors(channel, KEY_PCM_LOCK_ERRORS, lock->value, error) &&
           (lock->value >= search->value ||
            REFUSE(channel, KEY_PCM_LOCK_ERRORS, error,
                   "is stricter than pcm.search_errors; expected %g or more", search->value));
}

static bool validate_pcm(struct channel_config *channel, struct error *error)
{
    struct frame_config *frames = &channel->pcm.frames;
    // A pattern of "none" turns frames off, whatever lengths are left standing.
    if (channel->origins[KEY_PCM_SYNC_PATTERN].given && !frame_config_has_pattern(frames))
        *frames = (struct frame_config){0};
    enum key culprit;
    if (!frame_config_validate(frames, &culprit, error))
        return REFUSE(channel, culprit, error, "%s", error->text);
    return !frame_config_has_pattern(frames) || validate_tolerances(channel, error);
}

// Each output.

// Channels cannot share an output, so one at the top level would silently go unused.
static bool check_top_output(const struct settings *settings, struct error *error)
{
    struct key_ref ref = {.scope = &settings->top};
    for (; settings->channels[0].is_listed && ref.position < ref.scope->output_count;
         ref.position++)
        for (ref.key = FIRST_OUTPUT_KEY; ref.key < END_OF_CHANNEL_KEYS; ref.key++)
            if (origin_of(ref).given)
                return REFUSE_AT(ref, error,
                                 "is no default for channels; expected it in each, as %s",
                                 settings_path(&settings->channels[0], KEYS[ref.key].name).text);
    return true;
}

static bool check_format(const struct output_config *output, struct key_ref ref,
                         struct error *error)
{
    if (format_needs_frames(output->format) && !frame_config_has_pattern(&ref.scope->pcm.frames))
        return REFUSE_AT(with_key(ref, KEY_OUTPUT_FORMAT), error,
                         "%s needs pcm.sync_pattern and pcm.frame_bits",
                         choice_name(OUTPUT_CHOICES, (int)output->format));
    return output->dqe_bits % CHAR_BIT == 0 ||
           REFUSE_AT(with_key(ref, KEY_OUTPUT_DQE_BITS), error,
                     "is no whole number of bytes; expected a multiple of 8");
}

// An output has an endpoint or a file. A flag that gives one overrides the configuration's other.
static bool choose_destination(struct output_config *output, struct key_ref ref,
                               struct error *error)
{
    const struct key_ref endpoint = with_key(ref, KEY_OUTPUT_ENDPOINT);
    const struct key_ref file = with_key(ref, KEY_OUTPUT_FILE);
    const bool has_endpoint = output->sink.endpoint.transport != TRANSPORT_NONE;
    const bool has_file = output->sink.file.text[0] != '\0';
    if (!sink_destination(&output->sink))
        return REFUSE_AT(endpoint, error,
                         "is missing; expected " DESTINATION_FORMS ", or output.file instead");
    if (!has_endpoint || !has_file)
        return true;
    if (origin_is_flag(origin_of(endpoint)) == origin_is_flag(origin_of(file)))
        return REFUSE_AT(
            file, error,
            "stands beside output.endpoint; expected one of them, or a list of outputs");
    if (origin_is_flag(origin_of(file)))
        output->sink.endpoint = (struct endpoint){0};
    else
        output->sink.file = (struct path){0};
    return true;
}

static bool check_destination(const struct output_config *output, struct key_ref ref,
                              struct error *error)
{
    if (!file_pattern_check(output->sink.file.text, error))
        return BLAME(with_key(ref, KEY_OUTPUT_FILE), error);
    if (output->sink.has_header && !is_zmq_endpoint(&output->sink.endpoint))
        return REFUSE_AT(with_key(ref, KEY_OUTPUT_HEADER), error,
                         "needs a ZeroMQ endpoint; for time in a file or over UDP, take the format "
                         "frames-json or ch10");
    return output->sink.file.text[0] != '\0' || !output->sink.rollover_s.is_set ||
           REFUSE_AT(with_key(ref, KEY_OUTPUT_ROLLOVER_S), error, "needs output.file");
}

// The tool uses only the first output, and those to which a flag gives a file.
static bool validate_tool_output(struct output_config *output, struct key_ref ref,
                                 struct error *error)
{
    const struct key_ref file = with_key(ref, KEY_OUTPUT_FILE);
    const struct key_ref rollover = with_key(ref, KEY_OUTPUT_ROLLOVER_S);
    if (!origin_is_flag(origin_of(file)))
        output->sink.file = (struct path){0};
    if (output->sink.rollover_s.is_set && origin_is_flag(origin_of(rollover)))
        return REFUSE_AT(rollover, error, "only the daemon rolls its files over");
    if (!file_pattern_check(output->sink.file.text, error))
        return BLAME(file, error);
    const bool is_used = ref.position == 0 || output->sink.file.text[0] != '\0';
    return !is_used || check_format(output, ref, error);
}

static bool validate_output(struct channel_config *channel, size_t position,
                            enum settings_purpose purpose, struct error *error)
{
    struct output_config *output = &channel->outputs[position];
    const struct key_ref ref = {.scope = channel, .position = position};
    if (purpose == SETTINGS_FOR_TOOL)
        return validate_tool_output(output, ref, error);
    return check_format(output, ref, error) && choose_destination(output, ref, error) &&
           check_destination(output, ref, error);
}

// The whole.

// The channel's own offset is that in its first input.
static bool validate_signal(const struct settings *settings, struct channel_config *channel,
                            struct error *error)
{
    for (size_t slot = 0; slot < channel->input_count; slot++) {
        const struct input_entry *input = &settings->inputs[channel->inputs[slot]];
        if (!format_is_of_bits(input->config.format) &&
            (!check_samples_per_bit(input, channel, error) ||
             !validate_carrier(&input->config, slot == 0, channel, error)))
            return false;
    }
    return validate_search_range(channel, error);
}

static bool validate_channel(struct settings *settings, struct channel_config *channel,
                             enum settings_purpose purpose, struct error *error)
{
    inherit(channel, &settings->top);
    channel->signal.look_ahead_s = look_ahead_s_for(channel->signal.look_ahead_ms, purpose);
    channel->has_live_inputs = purpose == SETTINGS_FOR_DAEMON;
    bool is_valid = check_required(channel, error) && connect_inputs(settings, channel, error) &&
                    validate_signal(settings, channel, error) && check_simd(channel, error) &&
                    validate_pcm(channel, error);
    for (size_t position = 0; is_valid && position < channel->output_count; position++)
        is_valid = validate_output(channel, position, purpose, error);
    return is_valid;
}

bool settings_validate(struct settings *settings, enum settings_purpose purpose,
                       struct error *error)
{
    if (!complete_inputs(settings, purpose, error) || !check_top_output(settings, error))
        return false;
    for (size_t index = 0; index < settings->channel_count; index++)
        if (!validate_channel(settings, &settings->channels[index], purpose, error))
            return false;
    settings->input = settings->inputs[0].config;
    return check_inputs_are_taken(settings, error) &&
           (purpose == SETTINGS_FOR_TOOL || validate_sockets(settings, error));
}
