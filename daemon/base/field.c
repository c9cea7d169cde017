// Parses, compares and describes the value of a field, by its type.
#include "daemon/base/field.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "daemon/base/utc.h"
#include "dsp/base/numbers.h"
#include "dsp/base/utf8.h"

// For each type: the size of its value, and what it accepts, if that is the same for every field.
static const struct {
    size_t bytes;
    const char *accepted;
} TYPES[] = {
    [FIELD_SWITCH] = {sizeof(bool), "true or false"},
    [FIELD_CHOICE] = {sizeof(int), NULL},
    [FIELD_INTEGER] = {sizeof(int64_t), NULL},
    [FIELD_NUMBER] = {sizeof(double), NULL},
    [FIELD_OPTIONAL_NUMBER] = {sizeof(struct optional_number), NULL},
    [FIELD_OPTIONAL_INTEGER] = {sizeof(struct optional_number), NULL},
    [FIELD_HEX] = {sizeof(struct hex_number), "hexadecimal digits"},
    [FIELD_TIME] = {sizeof(struct optional_time), UTC_FORMS},
    [FIELD_ENDPOINT] = {sizeof(struct endpoint), ENDPOINT_FORMS},
    [FIELD_DESTINATION] = {sizeof(struct endpoint), DESTINATION_FORMS},
    [FIELD_LISTENING] = {sizeof(struct endpoint), LISTENING_FORMS},
    [FIELD_PATH] = {sizeof(struct path), "a path of under 512 bytes"},
    [FIELD_WORDS] = {sizeof(struct path), "text of under 512 bytes"},
    [FIELD_HOST_NAMES] = {sizeof(struct path),
                          "host names without ports, between commas, of under 512 bytes in all"},
    [FIELD_TEXT] = {sizeof(const char *), NULL},
    [FIELD_TEXT_LIST] = {sizeof(struct text_list), "at most 256 of these"},
};
_Static_assert(sizeof(struct path) == 512 && COUNT_OF((struct text_list){0}.items) == 256,
               "the words above give these limits");

static bool parse_choice(const struct choice *choices, const char *text, int *value)
{
    while (choices->name && strcasecmp(choices->name, text) != 0)
        choices++;
    *value = choices->value;
    return choices->name != NULL;
}

static bool parse_switch(const char *text, bool *value)
{
    *value = strcasecmp(text, "true") == 0;
    return *value || strcasecmp(text, "false") == 0;
}

static bool is_whole(const struct field *field)
{
    return field->type == FIELD_INTEGER || field->type == FIELD_OPTIONAL_INTEGER;
}

static bool parse_number(const struct field *field, const char *text, double *value)
{
    return text_to_number(text, value) && *value >= field->min && *value <= field->max &&
           (!is_whole(field) || *value == floor(*value));
}

static bool parse_integer(const struct field *field, const char *text, int64_t *value)
{
    double number;
    if (!parse_number(field, text, &number))
        return false;
    *value = (int64_t)number;
    return true;
}

// The digits may follow 0x, and have spaces between them.
static bool parse_hex(const char *text, struct hex_number *number)
{
    static const char digits[] = "0123456789abcdef";
    text += strncasecmp(text, "0x", 2) == 0 ? 2 : 0;
    for (; *text; text++) {
        if (*text == ' ')
            continue;
        const char *digit = strchr(digits, tolower((unsigned char)*text));
        if (!digit || ++number->digits > 2 * (int)sizeof number->value)
            return false;
        number->value = number->value << 4 | (uint64_t)(digit - digits);
    }
    return number->digits > 0;
}

static bool parse_path(const char *text, struct path *path)
{
    const int length = snprintf(path->text, sizeof path->text, "%s", text);
    return length > 0 && length < (int)sizeof path->text;
}

static bool add_text(struct text_list *list, const char *text)
{
    if (list->count == COUNT_OF(list->items))
        return false;
    list->items[list->count++] = text;
    return true;
}

// A zeroed value is an unset one, for every type that can be unset.
static bool parse_value(const struct field *field, const char *text, void *value)
{
    if (field->type != FIELD_TEXT_LIST)
        memset(value, 0, TYPES[field->type].bytes);
    if (field->unset_word && strcasecmp(field->unset_word, text) == 0)
        return true;
    switch (field->type) {
    case FIELD_SWITCH:
        return parse_switch(text, value);
    case FIELD_CHOICE:
        return parse_choice(field->choices, text, value);
    case FIELD_INTEGER:
        return parse_integer(field, text, value);
    case FIELD_NUMBER:
        return parse_number(field, text, value);
    case FIELD_OPTIONAL_NUMBER:
    case FIELD_OPTIONAL_INTEGER: {
        struct optional_number *optional = value;
        return optional->is_set = parse_number(field, text, &optional->value);
    }
    case FIELD_HEX:
        return parse_hex(text, value);
    case FIELD_TIME: {
        struct optional_time *optional = value;
        return optional->is_set = utc_parse(text, &optional->utc_ns);
    }
    case FIELD_ENDPOINT:
        return endpoint_parse(value, text) &&
               ((struct endpoint *)value)->transport != TRANSPORT_UDP;
    case FIELD_DESTINATION:
        return endpoint_parse(value, text);
    case FIELD_LISTENING:
        return endpoint_parse_listening(value, text);
    case FIELD_PATH: // `record = false` must not record to a file of that name
        return !parse_switch(text, &(bool){false}) && parse_path(text, value);
    case FIELD_WORDS:
        return text[0] == '\0' || parse_path(text, value);
    case FIELD_HOST_NAMES:
        return text[0] == '\0' || (text[strspn(text, HOST_LETTERS NAME_SEPARATORS)] == '\0' &&
                                   parse_path(text, value));
    case FIELD_TEXT:
        *(const char **)value = text;
        return text[0] != '\0';
    case FIELD_TEXT_LIST:
        return add_text(value, text);
    }
    return false;
}

bool field_parse(const struct field *field, const char *text, void *record, struct error *error)
{
    const size_t room = 120; // for the quotation, so that the rest of the error always fits
    return parse_value(field, text, (char *)record + field->offset) ||
           error_set(error, "\"%.*s\" is not accepted; expected %s",
                     (int)utf8_fitting_bytes(text, strlen(text), room), text,
                     field_accepted(field).text);
}

void field_set_default(const struct field *field, void *record)
{
    if (field->default_text)
        parse_value(field, field->default_text, (char *)record + field->offset);
}

void field_copy(const struct field *field, const void *from_record, void *to_record)
{
    memcpy((char *)to_record + field->offset, (const char *)from_record + field->offset,
           TYPES[field->type].bytes);
}

// A struct with padding is compared by its members. Any other value was zeroed before it was set,
// so its bytes can be compared.
bool field_matches(const struct field *field, const void *record, const void *other_record)
{
    const void *value = (const char *)record + field->offset;
    const void *other = (const char *)other_record + field->offset;
    if (field->type == FIELD_OPTIONAL_NUMBER || field->type == FIELD_OPTIONAL_INTEGER) {
        const struct optional_number *first = value, *second = other;
        return optional_numbers_match(*first, *second);
    }
    if (field->type == FIELD_HEX) {
        const struct hex_number *first = value, *second = other;
        return first->digits == second->digits && first->value == second->value;
    }
    if (field->type == FIELD_TIME) {
        const struct optional_time *first = value, *second = other;
        return first->is_set == second->is_set && first->utc_ns == second->utc_ns;
    }
    return memcmp(value, other, TYPES[field->type].bytes) == 0;
}

static void append_choices(struct phrase *phrase, const struct choice *choices)
{
    for (const struct choice *choice = choices; choice->name; choice++) {
        const char *separator = choice[1].name ? ", " : " or ";
        phrase_append(phrase, "%s%s", choice == choices ? "" : separator, choice->name);
    }
}

// A long row of zeros is hard to count, so 100000000 is shown as 100e6.
static void append_limit(struct phrase *phrase, const char *before, double limit)
{
    int exponent = 0;
    if (fabs(limit) >= 1e6)
        for (; fmod(limit, 1000) == 0; exponent += 3)
            limit /= 1000;
    phrase_append(phrase, "%s%s", before, text_from_number(limit).text);
    if (exponent > 0)
        phrase_append(phrase, "e%d", exponent);
}

struct phrase field_accepted(const struct field *field)
{
    struct phrase phrase = {""};
    if (TYPES[field->type].accepted) {
        phrase_append(&phrase, "%s", TYPES[field->type].accepted);
    } else if (field->type == FIELD_TEXT) {
        phrase_append(&phrase, "%s", field->placeholder);
    } else if (field->type == FIELD_CHOICE) {
        append_choices(&phrase, field->choices);
    } else {
        append_limit(&phrase, is_whole(field) ? "a whole number from " : "", field->min);
        append_limit(&phrase, " to ", field->max);
        if (field->unit)
            phrase_append(&phrase, " %s", field->unit);
    }
    if (field->unset_word)
        phrase_append(&phrase, ", or %s", field->unset_word);
    return phrase;
}

const char *choice_name(const struct choice *choices, int value)
{
    while (choices->name && choices->value != value)
        choices++;
    return choices->name;
}
