// pcmfm status: asks a daemon for its status, and shows it to a person or a script.
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "daemon/base/stop_signal.h"
#include "daemon/net/message_socket.h"
#include "daemon/pcmfm/verbs.h"
#include "daemon/status/figure.h"
#include "daemon/status/status_text.h"
#include "daemon/status/status_watch.h"
#include "dsp/base/numbers.h"

#define DEFAULT_ENDPOINT "tcp://127.0.0.1:5557"

enum {
    MAX_REPLY_BYTES = 4 << 20, // four times the largest status: all outputs, with long paths
};

static const double WATCH_PERIOD_S = 1;

struct options {
    struct socket_address daemon;
    bool json, watch, check;
    double timeout_s;
};

#define AT(member) offsetof(struct options, member)

static const struct field ENDPOINT = {
    .name = "ENDPOINT", .offset = AT(daemon.endpoint), .type = FIELD_ENDPOINT};

static const struct field FLAGS[] = {
    {"json", AT(json), FIELD_SWITCH, .help = "print the daemon's JSON object"},
    {"watch", AT(watch), FIELD_SWITCH,
     .help = "show a line for each channel every second, until stopped"},
    {"check", AT(check), FIELD_SWITCH,
     .help = "exit with status 1 unless the input streams and every channel is locked"},
    {"timeout", AT(timeout_s), FIELD_NUMBER, .placeholder = "S", .min = 0.01, .max = 3600,
     .unit = "s", .default_text = "2", .help = "how long to wait for the answer"},
    SOCKET_KEY_FLAG_FIELDS(struct options, daemon.keys),
    {0},
};

static const struct command COMMAND = {
    .name = "pcmfm status",
    .synopsis = "[ENDPOINT] [FLAG]...",
    .description = "Asks the pcmfmd whose status.endpoint is ENDPOINT [" DEFAULT_ENDPOINT "].",
    .example = "pcmfm status " DEFAULT_ENDPOINT " --json",
    .operand = &ENDPOINT,
    .flags = FLAGS,
};

struct query {
    struct options options;
    struct stop_signal stop; // its fd is -1 unless --watch is given
    struct watch watch;
};

static bool await_reply(const struct query *query, void *socket, zmq_msg_t *reply)
{
    zmq_pollitem_t watched[] = {{.socket = socket, .events = ZMQ_POLLIN},
                                {.fd = query->stop.fd, .events = ZMQ_POLLIN}};
    zmq_poll(watched, COUNT_OF(watched), (long)(query->options.timeout_s * 1e3));
    return zmq_msg_recv(reply, socket, ZMQ_DONTWAIT) >= 0;
}

// NULL if there is no answer, or it is not a status.
static json_t *ask(const struct query *query, zmq_msg_t *reply, struct error *error)
{
    const struct options *options = &query->options;
    const struct socket_settings settings = {
        .type = ZMQ_REQ,
        .queue_messages = 1,
        .max_received_bytes = MAX_REPLY_BYTES,
        .timeout_ms = (int)(options->timeout_s * 1e3),
    };
    struct message_socket socket;
    bool answered = message_socket_open(&socket, &settings, &options->daemon, error) &&
                    message_socket_attach(&socket, error);
    if (answered && (zmq_send(socket.handle, "status", strlen("status"), 0) < 0 ||
                     !await_reply(query, socket.handle, reply)))
        answered = error_set(
            error,
            "no answer from %s within %g s: is pcmfmd running, with this as its status.endpoint, "
            "and do the keys match?",
            options->daemon.endpoint.text, options->timeout_s);
    message_socket_close(&socket);
    if (!answered)
        return NULL;

    json_t *status = json_loadb(zmq_msg_data(reply), zmq_msg_size(reply), 0, NULL);
    if (json_is_array(json_object_get(status, "channels")))
        return status;
    json_decref(status);
    error_set(error, "the answer from %s is not a pcmfmd's status", options->daemon.endpoint.text);
    return NULL;
}

static bool check_health(const json_t *status, struct error *error)
{
    const json_t *inputs = json_object_get(status, "inputs");
    for (size_t index = 0; index == 0 || index < json_array_size(inputs); index++) {
        const json_t *input =
            index == 0 ? json_object_get(status, "input") : json_array_get(inputs, index);
        const char *state = status_text_at(input, "state"), *name = status_text_at(input, "name");
        if (strcmp(state, "streaming") != 0)
            return error_set(error, "the input %s%sis %s", name, name[0] ? " " : "",
                             state[0] ? state : "in no known state");
    }
    struct phrase names = {""};
    size_t unlocked = 0;
    const json_t *channels = json_object_get(status, "channels");
    for (size_t index = 0; index < json_array_size(channels); index++) {
        const json_t *channel = json_array_get(channels, index);
        if (!status_flag_at(channel, "locked"))
            phrase_append(&names, "%s%s", unlocked++ ? ", " : "", status_text_at(channel, "name"));
    }
    return unlocked == 0 || error_set(error, "not locked: %s", names.text);
}

static enum outcome show(struct query *query, const json_t *status, zmq_msg_t *reply)
{
    const struct options *options = &query->options;
    if (options->json)
        printf("%.*s\n", (int)zmq_msg_size(reply), (const char *)zmq_msg_data(reply));
    else if (options->watch)
        watch_show(&query->watch, status);
    else
        status_text_print(status);
    const enum outcome printing = command_finish_printing();
    struct error error;
    return !options->check || check_health(status, &error)
               ? printing
               : command_complain(OUTCOME_FAILED, &error);
}

// --watch carries on while the daemon is away, unless --check is given too.
static enum outcome show_no_answer(struct query *query, const struct error *error)
{
    const struct options *options = &query->options;
    if (stop_signal_wait(query->stop, 0))
        return OUTCOME_DONE;
    if (!options->watch || options->check)
        return command_complain(OUTCOME_FAILED, error);
    if (options->json)
        return command_complain(OUTCOME_DONE, error);
    watch_show_no_answer(&query->watch, error);
    return command_finish_printing();
}

static enum outcome ask_and_show(struct query *query)
{
    struct error error;
    zmq_msg_t reply;
    zmq_msg_init(&reply);
    json_t *status = ask(query, &reply, &error);
    const enum outcome outcome =
        status ? show(query, status, &reply) : show_no_answer(query, &error);
    json_decref(status);
    zmq_msg_close(&reply);
    return outcome;
}

enum outcome query_main(int argc, char **argv)
{
    struct query query = {.stop.fd = -1};
    struct options *options = &query.options;
    struct error error;
    enum outcome outcome;
    endpoint_parse(&options->daemon.endpoint, DEFAULT_ENDPOINT);
    if (!command_parse(&COMMAND, argc, argv, options, &outcome))
        return outcome;
    if (!endpoint_check(&options->daemon.endpoint, ATTACH_CONNECT, &error) ||
        !socket_keys_read_flags(&options->daemon.keys, ATTACH_CONNECT, &error))
        return command_complain(OUTCOME_REFUSED, &error);

    if (options->watch && !stop_signal_open(&query.stop, &error))
        return command_complain(OUTCOME_FAILED, &error);
    do
        outcome = ask_and_show(&query);
    while (options->watch && outcome == OUTCOME_DONE &&
           !stop_signal_wait(query.stop, WATCH_PERIOD_S));
    return outcome;
}
