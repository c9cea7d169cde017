// Reads the values that rows of figures point at, and makes JSON of them with Jansson.
#include "daemon/status/figure.h"

#include <math.h>
#include <string.h>

json_t *figure_number(struct optional_number number, int decimals)
{
    return number.is_set && isfinite(number.value) ? json_real(text_round(number.value, decimals))
                                                   : NULL;
}

json_t *figure_text(const char *bytes)
{
    return bytes && bytes[0] ? json_string(text_sanitize(bytes, TEXT_FOR_JSON).text) : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): only as deep as the rows nest
static json_t *read_figure(const struct figure *figure, struct figure_record record)
{
    static const union {
        bool flag;
        unsigned state;
        double number;
        struct optional_number optional;
    } ZERO = {.optional = {0}};
    const char *base = record.base;
    const void *value = base + figure->offset;
    if (figure->is_live && record.is_stalled)
        value = &ZERO;
    switch (figure->type) {
    case FIGURE_DERIVED:
        return figure->derive(record);
    case FIGURE_FLAG:
        return json_boolean(*(const bool *)value);
    case FIGURE_COUNT:
        return json_integer((json_int_t)(*(const uint64_t *)value));
    case FIGURE_NUMBER:
        return figure_number((struct optional_number){true, *(const double *)value},
                             figure->decimals);
    case FIGURE_OPTIONAL_NUMBER:
        return figure_number(*(const struct optional_number *)value, figure->decimals);
    case FIGURE_STATE:
        return figure_text(figure->states[*(const unsigned *)value]);
    case FIGURE_TEXT:
        return figure_text(*(const char *const *)value);
    case FIGURE_TEXT_ARRAY:
        return figure_text(value);
    case FIGURE_OPTIONAL_OBJECT:
        record.base = *(const bool *)(base + figure->present_offset) ? value : NULL;
        return figures_to_object(figure->members, record);
    }
    return NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): only as deep as the rows nest
json_t *figures_to_object(const struct figure *figures, struct figure_record record)
{
    json_t *object = record.base ? json_object() : NULL;
    for (const struct figure *figure = figures; object && figure->name; figure++) {
        json_t *value = read_figure(figure, record);
        json_object_set_new(object, figure->name, value ? value : json_null());
    }
    return object;
}

// Adds the rows that follow the one named `leader`, each with its own followers. The rows that name
// no leader follow "".
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_FIGURES deep
static void add_followers(struct figure_order *order, const struct figure *figures,
                          enum figure_view view, const char *leader)
{
    for (const struct figure *figure = figures; figure->name; figure++) {
        const char *after = view == FIGURES_AS_TEXT ? figure->label_after : figure->metric_after;
        if (strcmp(after ? after : "", leader) == 0 && order->count < MAX_FIGURES) {
            order->figures[order->count++] = figure;
            add_followers(order, figures, view, figure->name);
        }
    }
}

struct figure_order figures_in_order(const struct figure *figures, enum figure_view view)
{
    struct figure_order order = {0};
    add_followers(&order, figures, view, "");
    return order;
}

const char *status_text_at(const json_t *object, const char *member)
{
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}

double status_number_at(const json_t *object, const char *member)
{
    return json_number_value(json_object_get(object, member));
}

bool status_flag_at(const json_t *object, const char *member)
{
    return json_is_true(json_object_get(object, member));
}
