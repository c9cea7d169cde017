#include "daemon/config/validate_inputs.h"

#include <math.h>
#include <unistd.h>

#include "daemon/config/key_ref.h"

// Of the machine's memory, for the inputs' buffers. The rest is left for everything else.
static const double MAX_BUFFER_SHARE = 0.5;

static struct key_ref key_of(const struct input_entry *input, enum key key)
{
    return (struct key_ref){.key = key, .input = input};
}

// Each input, and the channels that take it.

static bool is_needed(const struct input_entry *input, enum key key, enum settings_purpose purpose)
{
    if (key == KEY_INPUT_SAMPLE_RATE && format_is_of_bits(input->config.format))
        return false;
    return KEYS[key].required && (purpose == SETTINGS_FOR_DAEMON || key != KEY_INPUT_ENDPOINT);
}

bool complete_inputs(struct settings *settings, enum settings_purpose purpose, struct error *error)
{
    for (struct input_entry *input = settings->inputs;
         input < settings->inputs + settings->input_count; input++) {
        settings_inherit_input(settings, input);
        for (enum key key = 0; key_is_of_input(key); key++)
            if (is_needed(input, key, purpose) && !input->origins[key].given)
                return REFUSE_AT(key_of(input, key), error, "is missing; expected %s",
                                 field_accepted(&KEYS[key]).text);
        if (format_is_of_bits(input->config.format))
            input->config.sample_rate_hz = 0;
    }
    return true;
}

// The error gives only the reason.
bool settings_list_inputs(const struct settings *settings, struct channel_config *channel,
                          struct error *error)
{
    channel->input_count = 0;
    if (!channel->from_origin.given)
        for (; channel->input_count < settings->input_count; channel->input_count++)
            channel->inputs[channel->input_count] = channel->input_count;
    struct path names = channel->from;
    for (char *rest, *name = strtok_r(names.text, NAME_SEPARATORS, &rest); name;
         name = strtok_r(NULL, NAME_SEPARATORS, &rest)) {
        size_t position;
        struct error cause;
        if (!settings_find_input(settings, name, &position, &cause))
            return error_set(error, "\"%.60s\": %s", name, cause.text);
        if (channel_takes_input(channel, position))
            return error_set(error, "has \"%s\" twice; expected each input once", name);
        channel->inputs[channel->input_count++] = position;
    }
    return true;
}

// `soft` has a value for each bit on the line. The other formats are taken for its symbols.
static bool give_bit_rate(struct input_entry *input, const struct input_entry *first,
                          const struct channel_config *channel, struct error *error)
{
    const double rate_hz = bit_format_of(&input->config) == BITS_SOFT ? channel->signal.bit_rate_hz
                                                                      : symbol_rate_hz(channel);
    const double earlier_hz = input->config.sample_rate_hz;
    input->config.sample_rate_hz = rate_hz;
    if (earlier_hz != 0 && earlier_hz != rate_hz)
        return error_set(error,
                         "an earlier channel takes the same bits at %.12g bit/s; expected one rate",
                         earlier_hz);
    return rate_hz == first->config.sample_rate_hz ||
           error_set(error,
                     "soft has whole bits of a biphase code, and other formats their halves; "
                     "expected only one kind");
}

static bool check_kinds(struct settings *settings, struct channel_config *channel,
                        struct error *error)
{
    const struct input_entry *first = &settings->inputs[channel->inputs[0]];
    const bool takes_bits = channel->takes_bits = format_is_of_bits(first->config.format);
    for (size_t slot = 0; slot < channel->input_count; slot++) {
        struct input_entry *input = &settings->inputs[channel->inputs[slot]];
        if (format_is_of_bits(input->config.format) != takes_bits)
            return error_set(
                error,
                "%s has bits and %s has samples; expected one kind, so give the samples "
                "a channel whose dqe output is a further input",
                (takes_bits ? first : input)->name, (takes_bits ? input : first)->name);
        if (takes_bits && !give_bit_rate(input, first, channel, error))
            return false;
    }
    return true;
}

bool connect_inputs(struct settings *settings, struct channel_config *channel, struct error *error)
{
    if (!settings_list_inputs(settings, channel, error) || !check_kinds(settings, channel, error))
        return origin_refuse(channel->from_origin.given ? channel->from_origin
                                                        : channel->origins[KEY_SIGNAL_BIT_RATE],
                             settings_path(channel, "from").text, error, "%s", error->text);
    return channel->takes_bits || channel->max_delay_bits <= MAX_ANTENNA_DELAY_BITS ||
           REFUSE(channel, KEY_DIVERSITY_MAX_DELAY_BITS, error,
                  "is too much for samples; expected at most %d, or inputs of bits",
                  MAX_ANTENNA_DELAY_BITS);
}

bool check_inputs_are_taken(const struct settings *settings, struct error *error)
{
    for (size_t input = 0; input < settings->input_count; input++) {
        bool is_taken = false;
        for (size_t index = 0; index < settings->channel_count; index++)
            is_taken |= channel_takes_input(&settings->channels[index], input);
        if (!is_taken)
            return origin_refuse(settings->inputs[input].origins[KEY_INPUT_ENDPOINT],
                                 phrase_format("inputs.%s", settings->inputs[input].name).text,
                                 error,
                                 "no channel takes it; expected its name in a channel's from");
    }
    return true;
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

static bool check_record(const struct settings *settings, const struct input_entry *input,
                         struct error *error)
{
    const char *pattern = input->config.record.text;
    const struct key_ref ref = key_of(input, KEY_INPUT_RECORD);
    if (pattern[0] && format_is_of_bits(input->config.format))
        return REFUSE_AT(ref, error,
                         "records only samples; for bits, give a channel an output.file");
    for (const struct input_entry *earlier = settings->inputs; pattern[0] && earlier < input;
         earlier++)
        if (strcmp(pattern, earlier->config.record.text) == 0)
            return REFUSE_AT(ref, error, "is the same as %s; expected a path of its own",
                             settings_input_path(earlier, KEY_INPUT_RECORD).text);
    struct error cause = {"holds all channels; expected no " CHANNEL_MARK};
    return (!strstr(pattern, CHANNEL_MARK) && file_pattern_check(pattern, &cause)) ||
           REFUSE_AT(ref, error, "%s", cause.text);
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

static struct socket_ref input_socket(struct input_entry *input)
{
    struct input_config *config = &input->config;
    return (struct socket_ref){key_of(input, KEY_INPUT_ENDPOINT), &config->endpoint,
                               config->bind ? ATTACH_BIND : ATTACH_CONNECT, &config->keys,
                               KEY_INPUT_SECRET_KEY};
}

static bool validate_input_socket(struct input_entry *input, struct error *error)
{
    const struct socket_ref socket = input_socket(input);
    return validate_socket(&socket, error) &&
           (input->config.topic.text[0] == '\0' || input->config.socket == INPUT_SUB ||
            REFUSE_AT(key_of(input, KEY_INPUT_TOPIC), error, "needs input.socket = sub"));
}

bool settings_validate_input(struct settings *settings, struct error *error)
{
    struct input_entry input = {0};
    settings_inherit_input(settings, &input);
    const bool is_valid = validate_input_socket(&input, error);
    settings->input = input.config;
    return is_valid;
}

// The same samples twice would count their noise as signal, and a pull socket would get half.
static bool check_distinct(const struct settings *settings, struct input_entry *input,
                           struct error *error)
{
    const struct input_config *own = &input->config;
    for (const struct input_entry *earlier = settings->inputs; earlier < input; earlier++) {
        const struct input_config *other = &earlier->config;
        const bool is_same = own->bind || other->bind
                                 ? endpoint_clashes(&own->endpoint, &other->endpoint, ATTACH_BIND)
                                 : strcmp(own->endpoint.text, other->endpoint.text) == 0 &&
                                       strcmp(own->topic.text, other->topic.text) == 0;
        if (is_same)
            return REFUSE_AT(key_of(input, KEY_INPUT_ENDPOINT), error,
                             "%s is also %s; expected an endpoint or a topic of its own",
                             own->endpoint.text,
                             settings_input_path(earlier, KEY_INPUT_ENDPOINT).text);
    }
    return true;
}

double machine_memory_bytes(void)
{
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

static bool validate_live_inputs(struct settings *settings, struct error *error)
{
    double left_bytes = MAX_BUFFER_SHARE * machine_memory_bytes();
    for (struct input_entry *input = settings->inputs;
         input < settings->inputs + settings->input_count; input++) {
        const struct input_config *config = &input->config;
        const double bytes_per_ms =
            config->sample_rate_hz * (double)input_sample_bytes(config) / 1e3;
        const double longest_ms = floor(left_bytes / bytes_per_ms);
        if (config->buffer_ms > longest_ms)
            return REFUSE_AT(key_of(input, KEY_INPUT_BUFFER_MS), error,
                             "%g ms of input is %.1f GB, %sover half of this machine's memory; "
                             "expected at most %.0f ms",
                             config->buffer_ms, config->buffer_ms * bytes_per_ms / 1e9,
                             input > settings->inputs ? "with the earlier inputs' " : "",
                             longest_ms);
        left_bytes -= config->buffer_ms * bytes_per_ms;
        if (!validate_input_socket(input, error) || !check_distinct(settings, input, error) ||
            !check_record(settings, input, error))
            return false;
    }
    settings->input = settings->inputs[0].config;
    return true;
}

bool validate_sockets(struct settings *settings, struct error *error)
{
    if (!validate_live_inputs(settings, error))
        return false;
    // Only the inputs may connect. They come first, so the later of any two sockets is bound. Bits
    // may come from the daemon's own output.
    struct socket_ref all[MAX_CHANNELS * MAX_OUTPUTS + MAX_INPUTS + 1];
    size_t count = 0;
    for (size_t index = 0; index < settings->input_count; index++)
        if (settings->inputs[index].config.bind ||
            !format_is_of_bits(settings->inputs[index].config.format))
            all[count++] = input_socket(&settings->inputs[index]);
    const size_t input_count = count;
    for (size_t index = 0; index < settings->channel_count; index++) {
        struct channel_config *channel = &settings->channels[index];
        for (size_t position = 0; position < channel->output_count; position++)
            all[count++] = (struct socket_ref){{channel, position, KEY_OUTPUT_ENDPOINT, NULL},
                                               &channel->outputs[position].sink.endpoint,
                                               ATTACH_BIND,
                                               &channel->outputs[position].sink.keys,
                                               KEY_OUTPUT_SECRET_KEY};
    }
    all[count++] = (struct socket_ref){{&settings->top, 0, KEY_STATUS_ENDPOINT, NULL},
                                       &settings->status_endpoint,
                                       ATTACH_BIND,
                                       &settings->status_keys,
                                       KEY_STATUS_SECRET_KEY};

    for (const struct socket_ref *each = all + input_count; each < all + count; each++)
        if (!validate_socket(each, error) || !check_against(each, all, each, error))
            return false;
    const struct socket_ref monitor = {{&settings->top, 0, KEY_MONITOR_LISTEN, NULL},
                                       &settings->monitor_endpoint,
                                       .attachment = ATTACH_BIND};
    return check_against(&monitor, all, all + count, error);
}
