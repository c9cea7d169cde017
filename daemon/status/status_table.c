// The one table of status figures, whose rows for a channel are in channel_figures.c. figure.h
// explains the columns. To add a figure, give its struct
// a member, measure it, and add a row here. A test then asks for its line in docs/monitor.md.
//
// Each list comes after the functions that derive its figures, and before the list that contains
// it, so the whole object is at the end. Prometheus's linter takes "bits" for a unit that should be
// bytes, so no metric's name has that word.
#include "daemon/status/status_table.h"

#include <math.h>
#include <string.h>

#include "daemon/status/hints.h"

// ---- An output, or the recording of the input

_Static_assert((int)MAX_FILE_NAME_BYTES <= MAX_SHOWN_TEXT_BYTES, "a file's name is shown whole");

#define IN_OUTPUT(member) FIGURE_AT(struct output_status, member)

// clang-format off
const struct figure OUTPUT_FIGURES[] = {
    {"destination", IN_OUTPUT(destination), .label = "destination", .metric_label = "destination"},
    {"format", IN_OUTPUT(format), .label = "format"},
    {"file", IN_OUTPUT(file), .label = "file"},
    {"bytes", IN_OUTPUT(bytes), .label = "bytes",
     .metric = "output_bytes_total", .help = "Bytes delivered"},
    {"dropped_bytes", IN_OUTPUT(dropped_bytes), .label = "dropped",
     .metric = "output_dropped_bytes_total", .help = "Bytes that could not be delivered"},
    {"failing", IN_OUTPUT(is_failing), .label = "failing",
     .metric = "output_failing", .help = "Whether the output is failing now"},
    {"faults", IN_OUTPUT(faults), .label = "faults",
     .metric = "output_faults_total", .help = "Its spells of failing"},
    {"last_error", IN_OUTPUT(last_error), .label = "last error"},
    {0},
};
// clang-format on

// ---- The input

static const char *const INPUT_STATES[] = {
    [INPUT_WAITING] = "waiting",
    [INPUT_STREAMING] = "streaming",
    [INPUT_STALLED] = "stalled",
    NULL,
};

#define IN_INPUT(member) FIGURE_AT(struct input_status, member)

// clang-format off
const struct figure INPUT_FIGURES[] = {
    {"name", IN_INPUT(name), .label = "name", .metric_label = "input"},
    {"state", IN_INPUT(state), .states = INPUT_STATES, .label = "state",
     .metric = "input_state", .help = "Whether the input is in this state"},
    {"samples", IN_INPUT(samples), .label = "samples",
     .metric = "input_samples_total", .help = "Samples that arrived, the dropped ones too"},
    {"dropped_samples", IN_INPUT(dropped_samples), .label = "dropped",
     .metric = "input_dropped_samples_total", .help = "Samples that found the buffer full"},
    {"lost_in_transit_samples", IN_INPUT(stream.counts.lost_in_transit_samples),
     .label = "lost in transit",
     .metric = "input_lost_in_transit_samples_total",
     .help = "Samples that were sent, and never arrived"},
    {"lost_in_radio_samples", IN_INPUT(stream.counts.lost_in_radio_samples),
     .label = "lost in radio",
     .metric = "input_lost_in_radio_samples_total", .help = "Samples that the radio lost"},
    {"non_finite_samples", IN_INPUT(stream.counts.non_finite_samples), .label = "not finite",
     .metric = "input_non_finite_samples_total", .help = "Samples with a NaN or an infinity"},
    {"rejected_messages", IN_INPUT(stream.counts.rejected_messages), .label = "bad messages",
     .metric = "input_rejected_messages_total", .help = "Messages with a broken tag header"},
    {"disconnects", IN_INPUT(stream.counts.disconnects), .label = "disconnects",
     .metric = "input_disconnects_total", .help = "Connections of a sender that have ended"},
    {"restarts", IN_INPUT(stream.counts.restarts), .label = "restarts",
     .metric = "input_restarts_total", .help = "How often the stream began anew"},
    {"center_frequency_hz", IN_INPUT(stream.center_frequency_hz), .decimals = 3,
     .label = "centre", .unit = "Hz", .label_after = "level_dbfs",
     .metric = "input_center_frequency_hertz", .help = "Where the radio is tuned",
     .metric_after = "level_dbfs"},
    {"level_dbfs", IN_INPUT(level_dbfs), .decimals = 2, .is_live = true,
     .label = "level", .unit = "dBFS", .label_decimals = 1, .label_after = "state",
     .metric = "input_level_dbfs", .help = "The power of the whole input", .metric_after = "state"},
    {"recording", FIGURE_OBJECT_AT(struct input_status, recording, is_recorded),
     .members = OUTPUT_FIGURES, .label = "recording"},
    {0},
};

// ---- Reloads and hints

const struct figure RELOAD_FIGURES[] = {
    {"applied", FIGURE_AT(struct reload_status, applied), .label = "applied",
     .metric = "reloads_applied_total", .help = "Reloads that took effect"},
    {"refused", FIGURE_AT(struct reload_status, refused), .label = "refused",
     .metric = "reloads_refused_total", .help = "Reloads that were refused"},
    {"last_error", FIGURE_AT(struct reload_status, last_error.text), .label = "last error",
     .metric = "reload_failed", .is_presence_metric = true,
     .help = "Whether the latest reload had an error"},
    {0},
};

static const struct figure HINT_FIGURES[] = {
    {"cause", FIGURE_AT(struct hint, cause),
     .metric = "hint", .help = "A likely cause of trouble, for as long as it holds"},
    {"channel", FIGURE_AT(struct hint, channel), .label = "channel", .metric_label = "channel"},
    {"input", FIGURE_AT(struct hint, input), .label = "input", .metric_label = "input"},
    {"text", FIGURE_AT(struct hint, text), .label = "likely cause"},
    {0},
};
// clang-format on

// ---- The whole

static json_t *version(struct figure_record record)
{
    (void)record;
    return json_string(PCMFM_VERSION);
}

static json_t *common_backend(struct figure_record record)
{
    const struct status *status = record.base;
    for (size_t index = 1; index < status->channel_count; index++)
        if (strcmp(status->channels[index].backend, status->channels[0].backend) != 0)
            return json_string("mixed");
    return figure_text(status->channels[0].backend);
}

static json_t *highest_load(struct figure_record record)
{
    return json_real(record.is_stalled ? 0 : text_round(status_load(record.base), 4));
}

static json_t *longest_latency(struct figure_record record)
{
    const struct status *status = record.base;
    struct optional_number longest_ms = {0};
    for (size_t index = 0; index < status->channel_count && !record.is_stalled; index++) {
        const struct optional_number latency_ms = status->channels[index].latency_ms;
        if (latency_ms.is_set && latency_ms.value >= longest_ms.value)
            longest_ms = latency_ms;
    }
    return figure_number(longest_ms, 2);
}

static json_t *hints(struct figure_record record)
{
    const struct hint_list list = hints_list(record.base);
    json_t *array = json_array();
    for (size_t index = 0; index < list.count; index++)
        json_array_append_new(array, figures_of_part(record, HINT_FIGURES, &list.hints[index]));
    return array;
}

static json_t *reloads(struct figure_record record)
{
    const struct status *status = record.base;
    return figures_of_part(record, RELOAD_FIGURES, status->reloads);
}

static json_t *input_at(const struct status *status, size_t position)
{
    const struct input_status *input = &status->inputs[position];
    return figures_to_object(INPUT_FIGURES,
                             (struct figure_record){input, input->state == INPUT_STALLED});
}

static json_t *first_input(struct figure_record record)
{
    return input_at(record.base, 0);
}

static json_t *inputs(struct figure_record record)
{
    const struct status *status = record.base;
    json_t *array = json_array();
    for (size_t position = 0; position < status->input_count; position++)
        json_array_append_new(array, input_at(status, position));
    return array;
}

static json_t *channels(struct figure_record record)
{
    const struct status *status = record.base;
    json_t *array = json_array();
    for (const struct channel_status *channel = status->channels;
         channel < status->channels + status->channel_count; channel++)
        json_array_append_new(
            array,
            figures_to_object(CHANNEL_FIGURES,
                              (struct figure_record){channel, status_is_stalled(status, channel)}));
    return array;
}

// clang-format off
const struct figure STATUS_FIGURES[] = {
    {"version", .derive = version, .label = "version",
     .metric = "version_info", .help = "The daemon's version"},
    {"backend", .derive = common_backend, .label = "back end"},
    {"uptime_s", FIGURE_AT(struct status, uptime_s), .decimals = 3,
     .label = "up for", .unit = "s", .label_decimals = 1,
     .metric = "uptime_seconds", .help = "The time since it started"},
    {"load", .derive = highest_load, .label = "load", .label_decimals = 2,
     .metric = "load_ratio", .help = "The busiest channel's load"},
    {"latency_ms", .derive = longest_latency, .label = "latency", .unit = "ms", .label_decimals = 1,
     .metric = "latency_seconds", .help = "The longest latency of any channel"},
    {"hints", .derive = hints, .members = HINT_FIGURES,
     .label = "hint", .label_after = "channels", .metric_after = "reloads"},
    {"reloads", .derive = reloads, .members = RELOAD_FIGURES, .label = "reloads"},
    {"input", .derive = first_input},
    {"inputs", .derive = inputs, .members = INPUT_FIGURES, .label = "input"},
    {"channels", .derive = channels, .members = CHANNEL_FIGURES, .label = "channel"},
    {0},
};
// clang-format on

json_t *status_to_object(const struct status *status)
{
    return figures_to_object(STATUS_FIGURES,
                             (struct figure_record){status, status_is_stalled(status, NULL)});
}

char *status_to_json(const struct status *status)
{
    json_t *object = status_to_object(status);
    char *text = json_dumps(object, JSON_REAL_PRECISION(15)); // 17 digits would show 0.1 inexactly
    json_decref(object);
    return text;
}
