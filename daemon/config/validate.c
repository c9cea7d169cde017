// Validates settings as a whole: the rules that tie one key to another, or to this machine. It also
// fills in what follows from other keys. Each refusal names the key, where it was given, and what
// would be accepted.
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "daemon/config/settings.h"
#include "daemon/format/encoder.h"
#include "dsp/pcm/frame_sync.h"
#include "dsp/receiver/receiver.h"

// Above the rounding in a difference of radio frequencies, and far below what the receiver notices.
static const double SAME_FREQUENCY_HZ = 1e-3;
// Of the machine's memory, for the input buffer. The rest is left for everything else.
static const double MAX_BUFFER_SHARE = 0.5;

// One key of a channel or of the top level; for an output's key, also the output's position.
struct key_ref {
    const struct channel_config *scope;
    size_t position;
    enum key key;
};

static struct key_ref with_key(struct key_ref ref, enum key key)
{
    return (struct key_ref){ref.scope, ref.position, key};
}

static struct origin origin_of(struct key_ref ref)
{
    return key_is_of_output(ref.key)
               ? ref.scope->outputs[ref.position].origins[ref.key - FIRST_OUTPUT_KEY]
               : ref.scope->origins[ref.key];
}

// The name as --set would have it, with the output's position if there are several.
static struct phrase path_of(struct key_ref ref)
{
    if (!key_is_of_output(ref.key) || ref.scope->output_count == 1)
        return settings_path(ref.scope, KEYS[ref.key].name);
    struct phrase path = settings_path(ref.scope, "output");
    phrase_append(&path, ".%zu%s", ref.position, strchr(KEYS[ref.key].name, '.'));
    return path;
}

#define REFUSE_AT(ref, error, ...)                                                                 \
    origin_refuse(origin_of(ref), path_of(ref).text, error, __VA_ARGS__)
#define REFUSE(scope, key, ...) REFUSE_AT(((struct key_ref){scope, 0, key}), __VA_ARGS__)
// For an error that holds its reason already.
#define BLAME(ref, error) REFUSE_AT(ref, error, "%s", (error)->text)

// Missing keys, and what a channel inherits from the top level.

// `of_channel` picks a channel's keys, or those that all channels share.
static bool check_required(const struct channel_config *scope, bool of_channel,
                           enum settings_purpose purpose, struct error *error)
{
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const bool is_used = purpose == SETTINGS_FOR_DAEMON || KEYS[key].type != FIELD_ENDPOINT;
        if (KEYS[key].required && is_used && key_is_of_channel(key) == of_channel &&
            !scope->origins[key].given)
            return REFUSE(scope, key, error, "is missing; expected %s",
                          field_accepted(&KEYS[key]).text);
    }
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

static bool check_samples_per_bit(const struct input_config *input,
                                  const struct channel_config *channel, struct error *error)
{
    const double sample_rate_hz = input->sample_rate_hz;
    const double bit_rate_hz = channel->signal.bit_rate_hz;
    const double samples_per_bit = sample_rate_hz / bit_rate_hz;
    const double fewest = RECEIVER_MIN_SAMPLES_PER_BIT * symbols_per_bit(channel->pcm.code);
    if (samples_per_bit >= fewest && samples_per_bit <= RECEIVER_MAX_SAMPLES_PER_BIT)
        return true;
    return REFUSE(channel, KEY_SIGNAL_BIT_RATE, error,
                  "%.12g bit/s at an input.sample_rate of %.12g Hz is %g samples a bit; "
                  "expected %g to %g samples a bit for %s, so %.12g to %.12g bit/s",
                  bit_rate_hz, sample_rate_hz, samples_per_bit, fewest,
                  RECEIVER_MAX_SAMPLES_PER_BIT, choice_name(CODE_CHOICES, (int)channel->pcm.code),
                  fmax(sample_rate_hz / RECEIVER_MAX_SAMPLES_PER_BIT, MIN_BIT_RATE_HZ),
                  fmin(sample_rate_hz / fewest, MAX_BIT_RATE_HZ));
}

static bool derive_offset(const struct input_config *input, struct channel_config *channel,
                          struct error *error)
{
    struct signal_config *signal = &channel->signal;
    const struct optional_number center_hz = input->center_frequency_hz;
    if (!center_hz.is_set)
        return REFUSE(
            channel, KEY_SIGNAL_FREQUENCY, error,
            "needs input.center_frequency; give that, or signal.frequency_offset instead");

    const double offset_hz = signal->frequency_hz.value - center_hz.value;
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

static bool validate_carrier(const struct input_config *input, struct channel_config *channel,
                             struct error *error)
{
    prefer_carrier_flag(channel);
    const struct signal_config *signal = &channel->signal;
    const bool is_absolute = signal->frequency_hz.is_set;
    if (is_absolute && !derive_offset(input, channel, error))
        return false;

    const double edge_hz = input->sample_rate_hz / 2;
    const double center_hz = is_absolute ? input->center_frequency_hz.value : 0;
    const enum key key = is_absolute ? KEY_SIGNAL_FREQUENCY : KEY_SIGNAL_FREQUENCY_OFFSET;
    return fabs(signal->frequency_offset_hz) <= edge_hz ||
           REFUSE(
               channel, key, error, "%.12g Hz is outside the capture; expected %.12g to %.12g Hz",
               center_hz + signal->frequency_offset_hz, center_hz - edge_hz, center_hz + edge_hz);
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

// All sockets and recordings together.

// One socket, with the configuration keys to blame for it. An output to a file is listed too, with
// an empty endpoint.
struct socket_ref {
    struct key_ref ref;
    const struct endpoint *endpoint;
    enum attachment attachment;
    struct socket_keys *keys;
    enum key secret_key; // GROUP.secret_key; GROUP.peer_keys is the next in the table
};

// Checks the endpoint, and reads the CURVE keys from their files.
static bool validate_socket(const struct socket_ref *socket, struct error *error)
{
    if (!endpoint_check(socket->endpoint, socket->attachment, error))
        return BLAME(socket->ref, error);
    if (!is_zmq_endpoint(socket->endpoint) && socket->keys->secret_file.text[0] != '\0')
        return REFUSE_AT(with_key(socket->ref, socket->secret_key), error,
                         "needs a ZeroMQ endpoint");
    bool is_about_peers;
    return socket_keys_read(socket->keys, socket->attachment, &is_about_peers, error) ||
           BLAME(with_key(socket->ref, socket->secret_key + is_about_peers), error);
}

static bool check_record(const struct settings *settings, struct error *error)
{
    const char *pattern = settings->input.record.text;
    struct error cause = {"holds all channels; expected no " CHANNEL_MARK};
    return (!strstr(pattern, CHANNEL_MARK) && file_pattern_check(pattern, &cause)) ||
           REFUSE(&settings->top, KEY_INPUT_RECORD, error, "%s", cause.text);
}

static bool share_a_file(struct key_ref first, struct key_ref second)
{
    if (!key_is_of_output(first.key) || !key_is_of_output(second.key))
        return false;
    const char *pattern = first.scope->outputs[first.position].sink.file.text;
    return pattern[0] != '\0' &&
           strcmp(pattern, second.scope->outputs[second.position].sink.file.text) == 0 &&
           (first.scope == second.scope || !strstr(pattern, CHANNEL_MARK));
}

static bool check_against(const struct socket_ref *later, const struct socket_ref *first,
                          const struct socket_ref *end, struct error *error)
{
    for (const struct socket_ref *earlier = first; earlier < end; earlier++) {
        if (endpoint_clashes(later->endpoint, earlier->endpoint, earlier->attachment))
            return REFUSE_AT(later->ref, error,
                             "%s clashes with %s; expected a port or path of its own",
                             later->endpoint->text, path_of(earlier->ref).text);
        if (share_a_file(later->ref, earlier->ref))
            return REFUSE_AT(with_key(later->ref, KEY_OUTPUT_FILE), error,
                             "is the same as %s; expected a path of its own",
                             path_of(with_key(earlier->ref, KEY_OUTPUT_FILE)).text);
    }
    return true;
}

static struct socket_ref input_socket(struct settings *settings)
{
    struct input_config *input = &settings->input;
    return (struct socket_ref){{&settings->top, 0, KEY_INPUT_ENDPOINT},
                               &input->endpoint,
                               input->bind ? ATTACH_BIND : ATTACH_CONNECT,
                               &input->keys,
                               KEY_INPUT_SECRET_KEY};
}

bool settings_validate_input(struct settings *settings, struct error *error)
{
    const struct socket_ref input = input_socket(settings);
    return validate_socket(&input, error) &&
           (settings->input.topic.text[0] == '\0' || settings->input.socket == INPUT_SUB ||
            REFUSE(&settings->top, KEY_INPUT_TOPIC, error, "needs input.socket = sub"));
}

static bool validate_sockets(struct settings *settings, struct error *error)
{
    // Only the input may connect. It comes first, so the later of any two sockets is bound.
    struct socket_ref all[MAX_CHANNELS * MAX_OUTPUTS + 2];
    size_t count = 0;
    all[count++] = input_socket(settings);
    for (size_t index = 0; index < settings->channel_count; index++) {
        struct channel_config *channel = &settings->channels[index];
        for (size_t position = 0; position < channel->output_count; position++)
            all[count++] = (struct socket_ref){{channel, position, KEY_OUTPUT_ENDPOINT},
                                               &channel->outputs[position].sink.endpoint,
                                               ATTACH_BIND,
                                               &channel->outputs[position].sink.keys,
                                               KEY_OUTPUT_SECRET_KEY};
    }
    all[count++] = (struct socket_ref){{&settings->top, 0, KEY_STATUS_ENDPOINT},
                                       &settings->status_endpoint,
                                       ATTACH_BIND,
                                       &settings->status_keys,
                                       KEY_STATUS_SECRET_KEY};

    for (const struct socket_ref *each = all + 1; each < all + count; each++)
        if (!validate_socket(each, error) || !check_against(each, all, each, error))
            return false;
    const struct socket_ref monitor = {{&settings->top, 0, KEY_MONITOR_LISTEN},
                                       &settings->monitor_endpoint,
                                       .attachment = ATTACH_BIND};
    return check_against(&monitor, all, all + count, error) && check_record(settings, error);
}

// The whole.

double machine_memory_bytes(void)
{
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

static bool check_buffer(const struct settings *settings, struct error *error)
{
    const struct input_config *input = &settings->input;
    const double bytes_per_ms =
        input->sample_rate_hz * (double)iq_sample_bytes(input->format) / 1e3;
    const double longest_ms = floor(MAX_BUFFER_SHARE * machine_memory_bytes() / bytes_per_ms);
    return input->buffer_ms <= longest_ms ||
           REFUSE(&settings->top, KEY_INPUT_BUFFER_MS, error,
                  "%g ms of input is %.1f GB, over half of this machine's memory; "
                  "expected at most %.0f ms",
                  input->buffer_ms, input->buffer_ms * bytes_per_ms / 1e9, longest_ms);
}

static bool validate_channel(const struct settings *settings, struct channel_config *channel,
                             enum settings_purpose purpose, struct error *error)
{
    inherit(channel, &settings->top);
    channel->signal.look_ahead_s = look_ahead_s_for(channel->signal.look_ahead_ms, purpose);
    bool is_valid = check_required(channel, true, purpose, error) &&
                    check_samples_per_bit(&settings->input, channel, error) &&
                    validate_carrier(&settings->input, channel, error) &&
                    validate_search_range(channel, error) && check_simd(channel, error) &&
                    validate_pcm(channel, error);
    for (size_t position = 0; is_valid && position < channel->output_count; position++)
        is_valid = validate_output(channel, position, purpose, error);
    return is_valid;
}

bool settings_validate(struct settings *settings, enum settings_purpose purpose,
                       struct error *error)
{
    if (!check_required(&settings->top, false, purpose, error) ||
        !check_top_output(settings, error))
        return false;
    for (size_t index = 0; index < settings->channel_count; index++)
        if (!validate_channel(settings, &settings->channels[index], purpose, error))
            return false;
    return purpose == SETTINGS_FOR_TOOL ||
           (check_buffer(settings, error) && settings_validate_input(settings, error) &&
            validate_sockets(settings, error));
}
