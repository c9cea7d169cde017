// pcmfm status: asks a daemon for its status, and shows it to a person or a script.
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "daemon/common/message_socket.h"
#include "daemon/common/stop_signal.h"
#include "daemon/tool/verbs.h"

#define DEFAULT_ENDPOINT "tcp://127.0.0.1:5557"

enum {
    MAX_REPLY_BYTES = 4 << 20, // the most outputs with the longest paths take a quarter of it
    AS_RATE = -1,
};

static const double WATCH_PERIOD_S = 1;
static const char CLEAR_SCREEN[] = "\033[H\033[J";

struct options {
    struct endpoint endpoint;
    bool json, watch, check;
    double timeout_s;
};

#define AT(member) offsetof(struct options, member)

static const struct field ENDPOINT = {
    .name = "ENDPOINT", .offset = AT(endpoint), .type = FIELD_ENDPOINT};

static const struct field FLAGS[] = {
    {"json", AT(json), FIELD_SWITCH, .help = "print the daemon's JSON object"},
    {"watch", AT(watch), FIELD_SWITCH, .help = "ask again every second, until stopped"},
    {"check", AT(check), FIELD_SWITCH,
     .help = "exit with status 1 unless the input streams and every channel is locked"},
    {"timeout", AT(timeout_s), FIELD_NUMBER, .placeholder = "S", .min = 0.01, .max = 3600,
     .unit = "s", .fallback = "2", .help = "how long to wait for the answer"},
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

struct row {
    const char *member; // NULL ends a list
    const char *label;
    int decimals; // or AS_RATE
    const char *unit;
};

static const struct row DAEMON_ROWS[] = {
    {"version", "version", 0, ""},       {"backend", "back end", 0, ""},
    {"uptime_s", "up for", 1, " s"},     {"load", "load", 2, ""},
    {"latency_ms", "latency", 1, " ms"}, {0},
};

static const struct row INPUT_ROWS[] = {
    {"state", "state", 0, ""},
    {"level_dbfs", "level", 1, " dBFS"},
    {"samples", "samples", 0, ""},
    {"dropped_samples", "dropped", 0, ""},
    {"disconnects", "disconnects", 0, ""},
    {0},
};

static const struct row CHANNEL_ROWS[] = {
    {"name", "name", 0, ""},
    {"backend", "back end", 0, ""},
    {"load", "load", 2, ""},
    {"latency_ms", "latency", 1, " ms"},
    {"locked", "locked", 0, ""},
    {"ebn0_db", "Eb/N0", 1, " dB"},
    {"frequency_offset_hz", "carrier offset", 0, " Hz"},
    {"bit_rate_hz", "bit rate", 1, " bit/s"},
    {"mod_index", "mod index", 3, ""},
    {"window", "window", 1, " bits"},
    {"level_dbfs", "level", 1, " dBFS"},
    {"bits", "bits", 0, ""},
    {"locked_bits", "locked bits", 0, ""},
    {"lock_losses", "lock losses", 0, ""},
    {0},
};

static const struct row FRAME_ROWS[] = {
    {"state", "state", 0, ""},
    {"polarity", "polarity", 0, ""},
    {"frames", "frames", 0, ""},
    {"sync_errors", "wrong sync bits", 0, ""},
    {"flywheel_frames", "on the flywheel", 0, ""},
    {"slips", "slips", 0, ""},
    {"lock_losses", "lock losses", 0, ""},
    {0},
};

static const struct row TESTER_ROWS[] = {
    {"locked", "locked", 0, ""},
    {"polarity", "polarity", 0, ""},
    {"found_in", "found in", 0, ""},
    {"recent_ber", "recent rate", AS_RATE, ""},
    {"ber", "overall rate", AS_RATE, ""},
    {"bits", "bits", 0, ""},
    {"errors", "errors", 0, ""},
    {"uncompared_bits", "not compared", 0, ""},
    {"slips", "slips", 0, ""},
    {"lock_losses", "lock losses", 0, ""},
    {0},
};

static const struct row OUTPUT_ROWS[] = {
    {"destination", "destination", 0, ""},
    {"format", "format", 0, ""},
    {"file", "file", 0, ""},
    {"bytes", "bytes", 0, ""},
    {"dropped_bytes", "dropped", 0, ""},
    {"failing", "failing", 0, ""},
    {"faults", "faults", 0, ""},
    {"last_error", "last error", 0, ""},
    {0},
};

// Text is shown as JSON would have it, less the quotes, so that it cannot drive the terminal.
static void print_text(const json_t *value)
{
    char *quoted = json_dumps(value, JSON_ENCODE_ANY);
    printf("%.*s\n", quoted ? (int)strlen(quoted) - 2 : 0, quoted ? quoted + 1 : "");
    free(quoted);
}

static void print_section(const char *title, const json_t *object, const struct row *rows)
{
    if (!json_is_object(object))
        return;
    printf("%s\n", title);
    for (const struct row *row = rows; row->member; row++) {
        const json_t *value = json_object_get(object, row->member);
        printf("  %-16s", row->label);
        if (json_is_number(value) && row->decimals == AS_RATE)
            printf("%.2e\n", json_number_value(value));
        else if (json_is_number(value))
            printf("%.*f%s\n", row->decimals, json_number_value(value), row->unit);
        else if (json_is_boolean(value))
            printf("%s\n", json_is_true(value) ? "yes" : "no");
        else if (json_is_string(value))
            print_text(value);
        else
            printf("-\n");
    }
}

static void print_channel(const json_t *channel)
{
    print_section("channel", channel, CHANNEL_ROWS);
    print_section("frame sync", json_object_get(channel, "frame_sync"), FRAME_ROWS);
    print_section("error tester", json_object_get(channel, "bert"), TESTER_ROWS);
    const json_t *outputs = json_object_get(channel, "outputs");
    for (size_t index = 0; index < json_array_size(outputs); index++)
        print_section("output", json_array_get(outputs, index), OUTPUT_ROWS);
}

static void print_for_person(const json_t *status)
{
    print_section("daemon", status, DAEMON_ROWS);
    print_section("input", json_object_get(status, "input"), INPUT_ROWS);
    const json_t *channels = json_object_get(status, "channels");
    for (size_t index = 0; index < json_array_size(channels); index++)
        print_channel(json_array_get(channels, index));
}

static bool ask(const struct options *options, zmq_msg_t *reply, struct error *error)
{
    const struct socket_settings settings = {
        .type = ZMQ_REQ,
        .queue_messages = 1,
        .max_received_bytes = MAX_REPLY_BYTES,
        .timeout_ms = (int)(options->timeout_s * 1e3),
    };
    struct message_socket socket;
    bool answered = message_socket_open(&socket, &settings, error) &&
                    message_socket_attach(&socket, &options->endpoint, ATTACH_CONNECT, error);
    if (answered && (zmq_send(socket.handle, "status", strlen("status"), 0) < 0 ||
                     zmq_msg_recv(reply, socket.handle, 0) < 0))
        answered = error_set(
            error,
            "no answer from %s within %g s: is pcmfmd running, with this as its status.endpoint?",
            options->endpoint.text, options->timeout_s);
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
    bool is_well =
        json_is_array(json_object_get(status, "channels")) ||
        error_set(error, "the answer from %s is not a pcmfmd's status", options->endpoint.text);
    if (is_well && options->json) {
        printf("%.*s\n", (int)zmq_msg_size(reply), (const char *)zmq_msg_data(reply));
    } else if (is_well) {
        if (options->watch && isatty(STDOUT_FILENO))
            fputs(CLEAR_SCREEN, stdout);
        print_for_person(status);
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
    endpoint_parse(&options.endpoint, DEFAULT_ENDPOINT);
    if (!command_parse(&COMMAND, argc, argv, &options, &outcome))
        return outcome;
    if (!endpoint_check(&options.endpoint, ATTACH_CONNECT, &error))
        return command_complain(OUTCOME_REFUSED, &error);

    struct stop_signal stop = {0};
    if (options.watch && !stop_signal_open(&stop, &error))
        return command_complain(OUTCOME_FAILED, &error);
    do
        outcome = query(&options);
    while (options.watch && outcome == OUTCOME_DONE && !stop_signal_wait(stop, WATCH_PERIOD_S));
    return outcome;
}
