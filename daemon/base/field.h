// One value that a user can set, as a configuration key or as a flag: its type, range, default and
// help, and where it lies in a struct. Reading, refusing and documenting it all follow from this.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/base/endpoint.h"
#include "daemon/base/text.h"
#include "dsp/base/error.h"

#define NAME_SEPARATORS ", "

enum field_type {
    FIELD_SWITCH,           // bool
    FIELD_CHOICE,           // int, or an enum
    FIELD_INTEGER,          // int64_t
    FIELD_NUMBER,           // double
    FIELD_OPTIONAL_NUMBER,  // struct optional_number
    FIELD_OPTIONAL_INTEGER, // the same, and whole
    FIELD_HEX,              // struct hex_number
    FIELD_TIME,             // struct optional_time
    FIELD_ENDPOINT,         // struct endpoint, for ZeroMQ
    FIELD_DESTINATION,      // the same, or for UDP
    FIELD_LISTENING,        // the same, for a server
    FIELD_PATH,             // struct path
    FIELD_WORDS,            // the same, for text that is no path, and may be empty
    FIELD_HOST_NAMES,       // the same, with NAME_SEPARATORS between them
    FIELD_TEXT,             // const char *, borrowed from the caller
    FIELD_TEXT_LIST,        // struct text_list, likewise; each value is added to it
};

struct optional_number {
    bool is_set;
    double value;
};

static inline bool optional_numbers_match(struct optional_number first,
                                          struct optional_number second)
{
    return first.is_set == second.is_set && (!first.is_set || first.value == second.value);
}

struct hex_number {
    int digits; // 0 if it is not set
    uint64_t value;
};

struct optional_time {
    bool is_set;
    int64_t utc_ns;
};

struct path {
    char text[512]; // empty if it is not set
};

struct text_list {
    size_t count;
    const char *items[256];
};

struct choice {
    const char *name; // NULL ends a list
    int value;
};

struct field {
    const char *name; // NULL ends a list
    size_t offset;    // of the value, in the struct that is called its record
    enum field_type type;
    bool required;
    char letter;              // of a flag's short form, if it has one
    const char *placeholder;  // for a flag's value, in the help
    const char *default_text; // the default, as a user would write it
    const char *unset_word;   // what stands for no value: "auto" or "none"
    const struct choice *choices;
    double min, max;
    const char *unit;
    const char *help;
};

// Stores the value in `record`, or says what would have been accepted.
bool field_parse(const struct field *field, const char *text, void *record, struct error *error);

// Stores the default, if there is one, in a zeroed record.
void field_set_default(const struct field *field, void *record);

void field_copy(const struct field *field, const void *from_record, void *to_record);

// Whether two records have the same value. Not for FIELD_TEXT and FIELD_TEXT_LIST.
bool field_matches(const struct field *field, const void *record, const void *other_record);

// What the field accepts, such as "sub or pull".
struct phrase field_accepted(const struct field *field);

// NULL if no choice has that value.
const char *choice_name(const struct choice *choices, int value);
