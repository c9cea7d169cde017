// The rules for each output, and for all sockets and recordings together.
#include <limits.h>
#include <string.h>

#include "daemon/config/finish.h"

// One key of a channel, or of one of its outputs.
struct place {
    const struct channel_config *scope;
    size_t position; // of the output
    enum key key;
};

static struct mention mention_at(struct place place)
{
    return key_is_of_output(place.key)
               ? place.scope->outputs[place.position].mentions[place.key - FIRST_OUTPUT_KEY]
               : place.scope->mentions[place.key];
}

static struct phrase path_of(struct place place)
{
    return key_is_of_output(place.key)
               ? settings_output_key_path(place.scope, place.position, place.key)
               : settings_path(place.scope, KEYS[place.key].name);
}

#define REFUSE_AT(place, error, ...)                                                               \
    origin_refuse(mention_at(place).origin, path_of(place).text, error, __VA_ARGS__)

static struct place beside(struct place place, enum key key)
{
    return (struct place){place.scope, place.position, key};
}

bool check_top_output(const struct settings *settings, struct error *error)
{
    struct place place = {.scope = &settings->top};
    for (; settings->channels[0].is_listed && place.position < place.scope->output_count;
         place.position++)
        for (place.key = FIRST_OUTPUT_KEY; place.key < END_OF_CHANNEL_KEYS; place.key++)
            if (mention_at(place).given)
                return REFUSE_AT(place, error,
                                 "is no default for channels; expected it in each, as %s",
                                 settings_path(&settings->channels[0], KEYS[place.key].name).text);
    return true;
}

static bool check_format(const struct output_config *output, struct place place,
                         struct error *error)
{
    const bool needs_frames =
        output->format == OUTPUT_FRAMES || output->format == OUTPUT_FRAMES_JSON;
    if (needs_frames && !frame_config_has_pattern(&place.scope->pcm.frames))
        return REFUSE_AT(beside(place, KEY_OUTPUT_FORMAT), error,
                         "%s needs pcm.sync_pattern and pcm.frame_bits",
                         choice_name(OUTPUT_CHOICES, (int)output->format));
    return output->dqe_bits % CHAR_BIT == 0 ||
           REFUSE_AT(beside(place, KEY_OUTPUT_DQE_BITS), error,
                     "is no whole number of bytes; expected a multiple of 8");
}

// Either key as a flag takes the place of the file's other.
static bool choose_destination(struct output_config *output, struct place place,
                               struct error *error)
{
    const struct place endpoint = beside(place, KEY_OUTPUT_ENDPOINT);
    const struct place file = beside(place, KEY_OUTPUT_FILE);
    const bool has_endpoint = output->endpoint.transport != TRANSPORT_NONE;
    const bool has_file = output->file.text[0] != '\0';
    if (!has_endpoint && !has_file)
        return REFUSE_AT(endpoint, error,
                         "is missing; expected " DESTINATION_FORMS ", or output.file instead");
    if (!has_endpoint || !has_file)
        return true;
    if (is_flag(mention_at(endpoint)) == is_flag(mention_at(file)))
        return REFUSE_AT(
            file, error,
            "stands beside output.endpoint; expected one of them, or a list of outputs");
    if (is_flag(mention_at(file)))
        output->endpoint = (struct endpoint){0};
    else
        output->file = (struct path){0};
    return true;
}

static bool check_path(const char *pattern, struct error *error)
{
    const char *slash = strrchr(pattern, '/');
    if ((slash && slash[1] == '\0') || strcmp(pattern, "-") == 0)
        return error_set(error, "names no file; expected a path such as flight-" UTC_MARK);
    for (const char *brace = pattern; (brace = strchr(brace, '{'));) {
        if (text_skip_prefix(&brace, CHANNEL_MARK))
            continue;
        if (!text_skip_prefix(&brace, UTC_MARK))
            return error_set(error, "has an unknown mark; expected " CHANNEL_MARK " or " UTC_MARK);
        if (strchr(brace, '/'))
            return error_set(error, "folders are not created; expected " UTC_MARK
                                    " only in the file's own name");
    }
    return true;
}

static bool check_destination(const struct output_config *output, struct place place,
                              struct error *error)
{
    const bool is_file = output->file.text[0] != '\0';
    struct error cause;
    if (!check_path(output->file.text, &cause))
        return REFUSE_AT(beside(place, KEY_OUTPUT_FILE), error, "%s", cause.text);
    if (output->has_header && (is_file || output->endpoint.transport == TRANSPORT_UDP))
        return REFUSE_AT(beside(place, KEY_OUTPUT_HEADER), error,
                         "needs a ZeroMQ endpoint; for time in a file or over UDP, take the format "
                         "frames-json or ch10");
    return is_file || !output->rollover_s.is_set ||
           REFUSE_AT(beside(place, KEY_OUTPUT_ROLLOVER_S), error, "needs output.file");
}

bool finish_outputs(struct channel_config *channel, enum settings_purpose purpose,
                    struct error *error)
{
    if (purpose == SETTINGS_FOR_FILE) {
        channel->output_count = 1;
        return check_format(channel->outputs, (struct place){.scope = channel}, error);
    }
    for (size_t position = 0; position < channel->output_count; position++) {
        struct output_config *output = &channel->outputs[position];
        const struct place place = {.scope = channel, .position = position};
        if (!check_format(output, place, error) || !choose_destination(output, place, error) ||
            !check_destination(output, place, error))
            return false;
    }
    return true;
}

// A socket, or with no transport a recording.
struct destination {
    struct place place;
    const struct endpoint *endpoint;
    enum attachment attachment;
    struct socket_keys *keys;
    enum key secret_key; // the key for the peers' follows it
};

static bool read_keys(const struct destination *destination, struct error *error)
{
    struct socket_keys *keys = destination->keys;
    const bool is_zeromq = destination->endpoint->transport == TRANSPORT_TCP ||
                           destination->endpoint->transport == TRANSPORT_IPC;
    if (!is_zeromq && keys->secret_file.text[0] != '\0')
        return REFUSE_AT(beside(destination->place, destination->secret_key), error,
                         "needs a ZeroMQ endpoint");
    bool is_about_peers;
    struct error cause;
    return socket_keys_read(keys, destination->attachment, &is_about_peers, &cause) ||
           REFUSE_AT(beside(destination->place, destination->secret_key + is_about_peers), error,
                     "%s", cause.text);
}

static bool check_record(const struct settings *settings, struct error *error)
{
    const char *pattern = settings->input.record.text;
    struct error cause = {"holds all channels; expected no " CHANNEL_MARK};
    return (!strstr(pattern, CHANNEL_MARK) && check_path(pattern, &cause)) ||
           REFUSE(&settings->top, KEY_INPUT_RECORD, error, "%s", cause.text);
}

static bool share_a_file(struct place first, struct place second)
{
    if (!key_is_of_output(first.key) || !key_is_of_output(second.key))
        return false;
    const char *pattern = first.scope->outputs[first.position].file.text;
    return pattern[0] != '\0' &&
           strcmp(pattern, second.scope->outputs[second.position].file.text) == 0 &&
           (first.scope == second.scope || !strstr(pattern, CHANNEL_MARK));
}

static bool check_pair(const struct destination *later, const struct destination *earlier,
                       struct error *error)
{
    if (endpoint_clashes(later->endpoint, earlier->endpoint, earlier->attachment))
        return REFUSE_AT(later->place, error,
                         "%s clashes with %s; expected a port or path of its own",
                         later->endpoint->text, path_of(earlier->place).text);
    return !share_a_file(later->place, earlier->place) ||
           REFUSE_AT(beside(later->place, KEY_OUTPUT_FILE), error,
                     "is the same as %s; expected a path of its own",
                     path_of(beside(earlier->place, KEY_OUTPUT_FILE)).text);
}

static bool check_against(const struct destination *later, const struct destination *first,
                          const struct destination *end, struct error *error)
{
    for (const struct destination *earlier = first; earlier < end; earlier++)
        if (!check_pair(later, earlier, error))
            return false;
    return true;
}

static struct destination input_destination(struct settings *settings)
{
    struct input_config *input = &settings->input;
    return (struct destination){{&settings->top, 0, KEY_INPUT_ENDPOINT},
                                &input->endpoint,
                                input->bind ? ATTACH_BIND : ATTACH_CONNECT,
                                &input->keys,
                                KEY_INPUT_SECRET_KEY};
}

static bool finish_destination(const struct destination *destination, struct error *error)
{
    struct error cause;
    return (endpoint_check(destination->endpoint, destination->attachment, &cause) ||
            REFUSE_AT(destination->place, error, "%s", cause.text)) &&
           read_keys(destination, error);
}

bool settings_finish_input(struct settings *settings, struct error *error)
{
    const struct destination input = input_destination(settings);
    return finish_destination(&input, error) &&
           (settings->input.topic.text[0] == '\0' || settings->input.socket == INPUT_SUB ||
            REFUSE(&settings->top, KEY_INPUT_TOPIC, error, "needs input.socket = sub"));
}

bool finish_destinations(struct settings *settings, struct error *error)
{
    // Only the first may connect, so any later one can be taken as the bound one of a pair.
    struct destination all[MAX_CHANNELS * MAX_OUTPUTS + 2];
    size_t count = 0;
    all[count++] = input_destination(settings);
    for (size_t index = 0; index < settings->channel_count; index++) {
        struct channel_config *channel = &settings->channels[index];
        for (size_t position = 0; position < channel->output_count; position++)
            all[count++] = (struct destination){{channel, position, KEY_OUTPUT_ENDPOINT},
                                                &channel->outputs[position].endpoint,
                                                ATTACH_BIND,
                                                &channel->outputs[position].keys,
                                                KEY_OUTPUT_SECRET_KEY};
    }
    all[count++] = (struct destination){{&settings->top, 0, KEY_STATUS_ENDPOINT},
                                        &settings->status_endpoint,
                                        ATTACH_BIND,
                                        &settings->status_keys,
                                        KEY_STATUS_SECRET_KEY};

    for (const struct destination *each = all + 1; each < all + count; each++)
        if (!finish_destination(each, error) || !check_against(each, all, each, error))
            return false;
    const struct destination monitor = {{&settings->top, 0, KEY_MONITOR_LISTEN},
                                        &settings->monitor_endpoint,
                                        .attachment = ATTACH_BIND};
    return check_against(&monitor, all, all + count, error) && check_record(settings, error);
}
