// Writes Prometheus's text exposition format, version 0.0.4. The format wants all the series of a
// metric together. So this walks the rows, and for each metric then walks the status object.
#include "daemon/status/metrics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/status/status_table.h"

#define PREFIX "pcmfm_"

enum {
    // The rows nest three deep, and give at most three labels. The rest is room to grow.
    MAX_DEPTH = 8,
    MAX_LABELS = 8,
};

// The rows that lead from the status object down to one figure.
struct figure_path {
    size_t count;
    const struct figure *steps[MAX_DEPTH];
};

struct series {
    FILE *file;
    const struct figure *figure;
    size_t label_count;
    struct label {
        const char *name, *value;
    } labels[MAX_LABELS];
};

// To Prometheus, an empty label is none.
static struct series with_label(struct series series, const char *name, const char *value)
{
    if (name && value[0] && series.label_count < MAX_LABELS)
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
    fprintf(series.file, PREFIX "%s", series.figure->metric);
    for (size_t index = 0; index < series.label_count; index++) {
        fprintf(series.file, "%c%s=\"", index == 0 ? '{' : ',', series.labels[index].name);
        print_label_value(series.file, series.labels[index].value);
        fputc('"', series.file);
    }
    fprintf(series.file, "%s %.15g\n", series.label_count > 0 ? "}" : "", value);
}

// Null gives no series: what is not known is not 0.
static void print_value(struct series series, const json_t *value)
{
    const struct figure *figure = series.figure;
    const char *text = json_string_value(value);
    const bool is_in_ms = figure->unit && strcmp(figure->unit, "ms") == 0;
    if (figure->is_presence_metric)
        print_sample(series, !json_is_null(value));
    else if (text && figure->states)
        for (const char *const *state = figure->states; *state; state++)
            print_sample(with_label(series, figure->name, *state), strcmp(*state, text) == 0);
    else if (text)
        print_sample(with_label(series, figure->name, text), 1);
    else if (json_is_boolean(value))
        print_sample(series, json_is_true(value));
    else if (json_is_number(value))
        print_sample(series, json_number_value(value) / (is_in_ms ? 1e3 : 1));
}

// Follows the steps from `object`, whose rows are `figures`, and gathers labels on the way.
// NOLINTNEXTLINE(misc-no-recursion): only as deep as the rows nest
static void print_series(struct series series, const json_t *object, const struct figure *figures,
                         const struct figure *const *steps)
{
    const struct figure *step = *steps;
    const json_t *value = json_object_get(object, step->name);
    if (!value)
        return;
    for (const struct figure *figure = figures; figure->name; figure++)
        if (figure->metric_label)
            series = with_label(series, figure->metric_label, status_text_at(object, figure->name));
    if (step == series.figure)
        print_value(series, value);
    else if (json_is_object(value))
        print_series(series, value, step->members, steps + 1);
    else
        for (size_t index = 0; index < json_array_size(value); index++)
            print_series(with_label(series, step->metric_label, phrase_format("%zu", index).text),
                         json_array_get(value, index), step->members, steps + 1);
}

// An input's recording has the rows of an output, and so its series go under their metrics.
// NOLINTNEXTLINE(misc-no-recursion): only as deep as the rows nest
static void print_metrics(FILE *file, const json_t *status, const struct figure *figures,
                          struct figure_path path)
{
    const json_t *inputs = json_object_get(status, "inputs");
    const struct figure_order order = figures_in_order(figures, FIGURES_AS_METRICS);
    const size_t depth = path.count++;
    for (size_t index = 0; index < order.count; index++) {
        const struct figure *figure = path.steps[depth] = order.figures[index];
        const struct series series = {.file = file, .figure = figure};
        if (figure->metric) {
            const char *suffix = strrchr(figure->metric, '_');
            fprintf(file, "# HELP " PREFIX "%s %s.\n# TYPE " PREFIX "%s %s\n", figure->metric,
                    figure->help, figure->metric,
                    suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge");
            print_series(series, status, STATUS_FIGURES, path.steps);
            for (size_t at = 0; figures == OUTPUT_FIGURES && at < json_array_size(inputs); at++) {
                const json_t *input = json_array_get(inputs, at);
                print_series(with_label(with_label(series, "input", status_text_at(input, "name")),
                                        "output", "input.record"),
                             json_object_get(input, "recording"), figures, &figure);
            }
        }
        if (figure->members && strcmp(figure->name, "recording") != 0 && path.count < MAX_DEPTH)
            print_metrics(file, status, figure->members, path);
    }
}

char *metrics_from_status(const json_t *status)
{
    char *text = NULL;
    size_t bytes;
    FILE *file = open_memstream(&text, &bytes);
    if (!file)
        return NULL;
    print_metrics(file, status, STATUS_FIGURES, (struct figure_path){0});
    const bool is_whole = !ferror(file);
    if (fclose(file) == 0 && is_whole)
        return text;
    free(text);
    return NULL;
}
