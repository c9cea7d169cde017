// pcmfm status: asks a daemon for its status, and shows it to a person or a script.
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "daemon/common/message_socket.h"
#include "daemon/common/stop_signal.h"
#include "daemon/tool/status_text.h"
#include "daemon/tool/verbs.h"

#define DEFAULT_ENDPOINT "tcp://127.0.0.1:5557"

enum {
    MAX_REPLY_BYTES = 4 << 20, // the most outputs with the longest paths take a quarter of it
};

static const double WATCH_PERIOD_S = 1;
static const char CLEAR_SCREEN[] = "\033[H\033[J";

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
    {"watch", AT(watch), FIELD_SWITCH, .help = "ask again every second, until stopped"},
    {"check", AT(check), FIELD_SWITCH,
     .help = "exit with status 1 unless the input streams and every channel is locked"},
    {"timeout", AT(timeout_s), FIELD_NUMBER, .placeholder = "S", .min = 0.01, .max = 3600,
     .unit = "s", .fallback = "2", .help = "how long to wait for the answer"},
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

static bool ask(const struct options *options, zmq_msg_t *reply, struct error *error)
{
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
                     zmq_msg_recv(reply, socket.handle, 0) < 0))
        answered = error_set(
            error,
            "no answer from %s within %g s: is pcmfmd running, with this as its status.endpoint, "
            "and do the keys match?",
            options->daemon.endpoint.text, options->timeout_s);
    message_socket_close(&socket);
    return answered;
}

static bool check_health(const json_t *status, struct error *error)
{
    const char *state =
        json_string_value(json_object_get(json_object_get(status, "input"), "state"));
    if (!state || strcmp(state, "streaming") != 0)
        return error_set(error, "the input is %s", state ? state : "in no known state");
    struct phrase names = {""};
    bool are_locked = true;
    const json_t *channels = json_object_get(status, "channels");
    for (size_t index = 0; index < json_array_size(channels); index++) {
        const json_t *channel = json_array_get(channels, index);
        const char *name = json_string_value(json_object_get(channel, "name"));
        if (json_is_true(json_object_get(channel, "locked")))
            continue;
        phrase_append(&names, "%s%s", are_locked ? "" : ", ", name ? name : "?");
        are_locked = false;
    }
    return are_locked || error_set(error, "not locked: %s", names.text);
}

static bool show(const struct options *options, zmq_msg_t *reply, struct error *error)
{
    json_t *status = json_loadb(zmq_msg_data(reply), zmq_msg_size(reply), 0, NULL);
    bool is_well = json_is_array(json_object_get(status, "channels")) ||
                   error_set(error, "the answer from %s is not a pcmfmd's status",
                             options->daemon.endpoint.text);
    if (is_well && options->json) {
        printf("%.*s\n", (int)zmq_msg_size(reply), (const char *)zmq_msg_data(reply));
    } else if (is_well) {
        if (options->watch && isatty(STDOUT_FILENO))
            fputs(CLEAR_SCREEN, stdout);
        status_text_print(status);
    }
    is_well = is_well && (!options->check || check_health(status, error));
    json_decref(status);
    return is_well;
}

static enum outcome query(const struct options *options)
{
    struct error error;
    zmq_msg_t reply;
    zmq_msg_init(&reply);
    const bool is_well = ask(options, &reply, &error) && show(options, &reply, &error);
    zmq_msg_close(&reply);
    const enum outcome printing = command_finish_printing();
    return is_well ? printing : command_complain(OUTCOME_FAILED, &error);
}

enum outcome query_main(int argc, char **argv)
{
    struct options options = {0};
    struct error error;
    enum outcome outcome;
    endpoint_parse(&options.daemon.endpoint, DEFAULT_ENDPOINT);
    if (!command_parse(&COMMAND, argc, argv, &options, &outcome))
        return outcome;
    if (!endpoint_check(&options.daemon.endpoint, ATTACH_CONNECT, &error) ||
        !socket_keys_read_flags(&options.daemon.keys, ATTACH_CONNECT, &error))
        return command_complain(OUTCOME_REFUSED, &error);

    struct stop_signal stop = {0};
    if (options.watch && !stop_signal_open(&stop, &error))
        return command_complain(OUTCOME_FAILED, &error);
    do
        outcome = query(&options);
    while (options.watch && outcome == OUTCOME_DONE && !stop_signal_wait(stop, WATCH_PERIOD_S));
    return outcome;
}
