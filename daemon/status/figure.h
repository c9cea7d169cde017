// A figure is one member of the status object. Each is declared once, as a row in status_table.c,
// and the JSON, the metrics and the text of `pcmfm status` are all made from the rows.
//
// The JSON is made from the C structs. The metrics and the text are made from the JSON, so they
// cannot disagree with it, and `pcmfm status` needs nothing but the daemon's reply.
#pragma once

#include <jansson.h>

#include "daemon/base/field.h"

enum {
    MAX_FIGURES = 64, // in one list of rows
};

enum figure_type {
    FIGURE_DERIVED,         // not stored; `derive` works it out
    FIGURE_FLAG,            // bool
    FIGURE_COUNT,           // uint64_t
    FIGURE_NUMBER,          // double
    FIGURE_OPTIONAL_NUMBER, // struct optional_number; null while it is not set
    FIGURE_STATE,           // an enum, whose values index `states`
    FIGURE_TEXT,            // const char *; null if it is NULL or empty
    FIGURE_TEXT_ARRAY,      // char[]; null if it is empty
    FIGURE_OPTIONAL_OBJECT, // a struct that `members` describes; null unless a bool says it is
                            // there
};

// A struct that a list of rows describes.
struct figure_record {
    const void *base;
    bool is_stalled; // the input is, so the live figures are out of date
};

struct figure {
    // The JSON.
    const char *name; // NULL ends a list
    enum figure_type type;
    size_t offset;                                  // of the value within the record
    size_t present_offset;                          // of the bool of a FIGURE_OPTIONAL_OBJECT
    json_t *(*derive)(struct figure_record record); // NULL stands for null
    const struct figure *members;                   // of an object, or of each object in an array
    const char *const *states;                      // NULL ends them
    int decimals;
    // It describes the signal now, unlike a count. While the input is stalled it reads as if its
    // member were zero: no lock, no estimate, the first state.
    bool is_live;

    // The text. A figure without a label is left out. An object's label is its section's title.
    const char *label;
    const char *unit;
    int label_decimals;
    bool is_error_rate;      // and so is printed with an exponent
    const char *label_after; // the name of the row that it follows, if not the one above it

    // The metrics. A number or a flag is the metric's value, with ms turned into s. A state gives a
    // series for each of its names. Text becomes a label of a series whose value is 1.
    const char *metric; // without "pcmfm_"; a counter's ends in "_total"
    const char *help;
    bool is_presence_metric;  // the value is 0 for null, and otherwise 1
    const char *metric_after; // as label_after
    // This label goes on every series of the object. Its value is this figure's text; or, if this
    // figure is an array, the object's position in it.
    const char *metric_label;
};

// Where a row's value lies. The type is taken from the member, so the two cannot differ.
// clang-format off
#define FIGURE_AT(record, member)                                                                  \
    .offset = offsetof(record, member),                                                            \
    .type = _Generic(((record *)0)->member,                                                        \
                     bool: FIGURE_FLAG, uint64_t: FIGURE_COUNT, double: FIGURE_NUMBER,             \
                     struct optional_number: FIGURE_OPTIONAL_NUMBER, unsigned: FIGURE_STATE,       \
                     const char *: FIGURE_TEXT, char *: FIGURE_TEXT_ARRAY)
#define FIGURE_OBJECT_AT(record, member, is_present)                                               \
    .type = FIGURE_OPTIONAL_OBJECT, .offset = offsetof(record, member),                            \
    .present_offset = offsetof(record, is_present)
// clang-format on

// The JSON object of a record. NULL if its base is NULL, or if memory ran out.
json_t *figures_to_object(const struct figure *figures, struct figure_record record);

// The object of a struct that belongs to `record`; NULL for NULL.
static inline json_t *figures_of_part(struct figure_record record, const struct figure *figures,
                                      const void *part)
{
    return figures_to_object(figures, (struct figure_record){part, record.is_stalled});
}

// For `derive`. Each returns NULL where the JSON should have null.
json_t *figure_number(struct optional_number number, int decimals);
json_t *figure_text(const char *bytes);

// The rows are in the order of the JSON. The other two views move a few of them.
enum figure_view {
    FIGURES_AS_TEXT,
    FIGURES_AS_METRICS,
};

struct figure_order {
    size_t count;
    const struct figure *figures[MAX_FIGURES];
};

struct figure_order figures_in_order(const struct figure *figures, enum figure_view view);

// For reading a status object, which may be another version's, or not a daemon's at all. A member
// that is missing or of another type reads as "", 0 or false.
const char *status_text_at(const json_t *object, const char *member);
double status_number_at(const json_t *object, const char *member);
bool status_flag_at(const json_t *object, const char *member);
