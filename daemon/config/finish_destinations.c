// The rules for all sockets and recordings together.
#include <string.h>

#include "daemon/config/finish.h"
#include "daemon/config/key_place.h"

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
    return (!strstr(pattern, CHANNEL_MARK) && file_pattern_check(pattern, &cause)) ||
           REFUSE(&settings->top, KEY_INPUT_RECORD, error, "%s", cause.text);
}

static bool share_a_file(struct place first, struct place second)
{
    if (!key_is_of_output(first.key) || !key_is_of_output(second.key))
        return false;
    const char *pattern = first.scope->outputs[first.position].sink.file.text;
    return pattern[0] != '\0' &&
           strcmp(pattern, second.scope->outputs[second.position].sink.file.text) == 0 &&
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
                                                &channel->outputs[position].sink.endpoint,
                                                ATTACH_BIND,
                                                &channel->outputs[position].sink.keys,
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
