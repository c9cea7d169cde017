// Prints a section for each object of the status, with a line for each figure that has a label.
#include "daemon/status/status_text.h"

#include <stdio.h>

#include "daemon/status/status_table.h"
#include "dsp/base/numbers.h"

struct phrase status_text_number(const struct figure *figure, const json_t *value)
{
    const double number = json_number_value(value);
    if (!json_is_number(value))
        return (struct phrase){"-"};
    if (figure->is_error_rate)
        return phrase_format("%.2e", number);
    return phrase_format("%.*f", figure->label_decimals,
                         text_round(number, figure->label_decimals));
}

int status_text_print_escaped(const char *text)
{
    return printf("%s", text_sanitize(text, TEXT_FOR_TERMINAL).text);
}

const char *status_text_bar(double height)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t count = COUNT_OF(bars);
    return bars[fewer((size_t)(fmin(fmax(height, 0), 1) * (double)count), count - 1)];
}

static void print_line(const struct figure *figure, const json_t *value)
{
    printf("  %-16s", figure->label);
    if (json_is_boolean(value))
        printf("%s", json_is_true(value) ? "yes" : "no");
    else if (json_is_string(value))
        status_text_print_escaped(json_string_value(value));
    else
        printf("%s", status_text_number(figure, value).text);
    if (json_is_number(value) && figure->unit)
        printf(" %s", figure->unit);
    putchar('\n');
}

static double number_at(const json_t *points, size_t index, const char *member)
{
    return status_number_at(json_array_get(points, index), member);
}

// Draws the equalizer's response: one bar for each frequency, down from the highest gain.
static void print_response(const json_t *points)
{
    const double step_db = 3, span_db = 8 * step_db;
    const size_t count = json_array_size(points);
    if (count == 0)
        return;
    size_t peak = 0;
    for (size_t index = 1; index < count; index++)
        if (number_at(points, index, "gain_db") > number_at(points, peak, "gain_db"))
            peak = index;
    const double peak_db = number_at(points, peak, "gain_db");
    printf("  %-16s%+.1f dB at %.0f Hz\n", "highest gain", peak_db,
           number_at(points, peak, "frequency_hz"));
    printf("  %-16s%.0f to %.0f Hz, in steps of %g dB\n  %-16s", "response",
           number_at(points, 0, "frequency_hz"), number_at(points, count - 1, "frequency_hz"),
           step_db, "");
    for (size_t index = 0; index < count; index++)
        fputs(status_text_bar(1 - (peak_db - number_at(points, index, "gain_db")) / span_db),
              stdout);
    putchar('\n');
}

// The object's own lines come first, and then a section for each object within it.
// NOLINTNEXTLINE(misc-no-recursion): only as deep as the rows nest
static void print_section(const char *title, const json_t *object, const struct figure *figures)
{
    const bool has_no_reloads = figures == RELOAD_FIGURES &&
                                status_number_at(object, "applied") == 0 &&
                                status_number_at(object, "refused") == 0;
    if (!json_is_object(object) || has_no_reloads)
        return;
    const struct figure_order order = figures_in_order(figures, FIGURES_AS_TEXT);
    printf("%s\n", title);
    for (size_t index = 0; index < order.count; index++) {
        const struct figure *figure = order.figures[index];
        if (figure->label && !figure->members)
            print_line(figure, json_object_get(object, figure->name));
    }
    print_response(json_object_get(object, "response"));
    for (size_t index = 0; index < order.count; index++) {
        const struct figure *figure = order.figures[index];
        const json_t *part = json_object_get(object, figure->name);
        if (!figure->label || !figure->members)
            continue;
        print_section(figure->label, part, figure->members);
        for (size_t item = 0; item < json_array_size(part); item++)
            print_section(figure->label, json_array_get(part, item), figure->members);
    }
}

void status_text_print(const json_t *status)
{
    print_section("daemon", status, STATUS_FIGURES);
}
