#include "daemon/status/metrics.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/status/metric_table.h"
#include "daemon/status/status_json.h"

#define PREFIX "pcmfm_"

enum {
    MOST_LABELS = 3
};

struct series {
    FILE *file;
    const struct metric *metric;
    size_t label_count;
    struct label {
        const char *name, *value;
    } labels[MOST_LABELS];
};

// To Prometheus, an empty label is none.
static struct series with_label(struct series series, const char *name, const char *value)
{
    if (value && value[0])
        series.labels[series.label_count++] = (struct label){name, value};
    return series;
}

static void print_label_value(FILE *file, const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || *text == '\n')
            fputc('\\', file);
        fputc(*text == '\n' ? 'n' : *text, file);
    }
}

static void print_sample(struct series series, double value)
{
    fprintf(series.file, PREFIX "%s", series.metric->name);
    for (size_t index = 0; index < series.label_count; index++) {
        fprintf(series.file, "%c%s=\"", index == 0 ? '{' : ',', series.labels[index].name);
        print_label_value(series.file, series.labels[index].value);
        fputc('"', series.file);
    }
    fprintf(series.file, "%s %.15g\n", series.label_count > 0 ? "}" : "", value);
}

static void print_reading(struct series series, const json_t *scope)
{
    const struct metric *metric = series.metric;
    const json_t *value = json_object_get(
        metric->part ? json_object_get(scope, metric->part) : scope, metric->member);
    const char *text = json_string_value(value);
    if (!value)
        return;
    if (metric->reading == READ_PRESENCE)
        print_sample(series, !json_is_null(value));
    else if (metric->reading == READ_TEXT)
        print_sample(with_label(series, metric->member, text), 1);
    else if (metric->reading == READ_STATE && text)
        for (const char *const *state = metric->states; *state; state++)
            print_sample(with_label(series, metric->member, *state), strcmp(*state, text) == 0);
    else if (json_is_boolean(value))
        print_sample(series, json_is_true(value));
    else if (json_is_number(value))
        print_sample(series,
                     json_number_value(value) / (metric->reading == READ_MILLISECONDS ? 1e3 : 1));
}

static void print_channel(struct series series, const json_t *channel)
{
    series = with_label(series, "channel", status_text_at(channel, "name"));
    if (series.metric->scope == OF_CHANNEL) {
        print_reading(series, channel);
        return;
    }
    const json_t *outputs = json_object_get(channel, "outputs");
    for (size_t position = 0; position < json_array_size(outputs); position++) {
        const json_t *output = json_array_get(outputs, position);
        const struct phrase number = text_from_number((double)position);
        print_reading(with_label(with_label(series, "output", number.text), "destination",
                                 status_text_at(output, "destination")),
                      output);
    }
}

static void print_metric(FILE *file, const struct metric *metric, const json_t *status)
{
    const char *suffix = strrchr(metric->name, '_');
    fprintf(file, "# HELP " PREFIX "%s %s.\n# TYPE " PREFIX "%s %s\n", metric->name, metric->help,
            metric->name, suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge");
    const struct series series = {.file = file, .metric = metric};
    if (metric->scope == OF_DAEMON) {
        print_reading(series, status);
        return;
    }
    const json_t *list = json_object_get(status, metric->scope == OF_HINT ? "hints" : "channels");
    for (size_t index = 0; index < json_array_size(list); index++) {
        const json_t *item = json_array_get(list, index);
        if (metric->scope == OF_HINT)
            print_reading(with_label(series, "channel", status_text_at(item, "channel")), item);
        else
            print_channel(series, item);
    }
    if (metric->scope == OF_OUTPUT) {
        const json_t *recording = json_object_get(json_object_get(status, "input"), "recording");
        print_reading(with_label(with_label(series, "output", "input.record"), "destination",
                                 status_text_at(recording, "destination")),
                      recording);
    }
}

char *metrics_from_status(const json_t *status)
{
    char *text = NULL;
    size_t bytes;
    FILE *file = open_memstream(&text, &bytes);
    if (!file)
        return NULL;
    for (const struct metric *metric = METRICS; metric->name; metric++)
        print_metric(file, metric, status);
    const bool is_whole = !ferror(file);
    if (fclose(file) == 0 && is_whole)
        return text;
    free(text);
    return NULL;
}
