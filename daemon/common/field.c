#include "daemon/common/field.h"

#include <math.h>
#include <string.h>

#include "dsp/numbers.h"

static const struct choice SWITCH_CHOICES[] = {{"true", true}, {"false", false}, {0}};

static bool parse_choice(const struct choice *choices, const char *text, int *value)
{
    for (const struct choice *choice = choices; choice->name; choice++) {
        if (strcasecmp(choice->name, text) == 0) {
            *value = choice->value;
            return true;
        }
    }
    return false;
}

static bool parse_switch(const char *text, bool *value)
{
    int chosen = *value;
    const bool known = parse_choice(SWITCH_CHOICES, text, &chosen);
    *value = chosen;
    return known;
}

static bool parse_number(const struct field *field, const char *text, double *value)
{
    return text_to_number(text, value) && *value >= field->min && *value <= field->max;
}

static bool parse_integer(const struct field *field, const char *text, int64_t *value)
{
    double number;
    if (!parse_number(field, text, &number) || number != floor(number))
        return false;
    *value = (int64_t)number;
    return true;
}

static bool add_text(struct text_list *list, const char *text)
{
    if (list->count == COUNT_OF(list->items))
        return false;
    list->items[list->count++] = text;
    return true;
}

static bool parse_value(const struct field *field, const char *text, void *value)
{
    const bool unset = field->unset_word && strcasecmp(field->unset_word, text) == 0;
    switch (field->type) {
    case FIELD_SWITCH:
        return parse_switch(text, value);
    case FIELD_CHOICE:
        return parse_choice(field->choices, text, value);
    case FIELD_INTEGER:
        return parse_integer(field, text, value);
    case FIELD_NUMBER:
        return parse_number(field, text, value);
    case FIELD_OPTIONAL_NUMBER: {
        struct optional_number *optional = value;
        *optional = (struct optional_number){.is_set = !unset};
        return unset || parse_number(field, text, &optional->value);
    }
    case FIELD_ENDPOINT:
        *(struct endpoint *)value = (struct endpoint){.transport = TRANSPORT_NONE};
        return unset || endpoint_parse(value, text);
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
    return parse_value(field, text, (char *)record + field->offset) ||
           error_set(error, "\"%.120s\" is not accepted; expected %s", text,
                     field_accepted(field).text);
}

void field_set_default(const struct field *field, void *record)
{
    if (field->fallback)
        parse_value(field, field->fallback, (char *)record + field->offset);
}

void fields_set_defaults(const struct field *fields, void *record)
{
    for (const struct field *field = fields; field->name; field++)
        field_set_default(field, record);
}

void field_copy(const struct field *field, const void *from_record, void *to_record)
{
    static const size_t bytes[] = {
        [FIELD_SWITCH] = sizeof(bool),
        [FIELD_CHOICE] = sizeof(int),
        [FIELD_INTEGER] = sizeof(int64_t),
        [FIELD_NUMBER] = sizeof(double),
        [FIELD_OPTIONAL_NUMBER] = sizeof(struct optional_number),
        [FIELD_ENDPOINT] = sizeof(struct endpoint),
        [FIELD_TEXT] = sizeof(const char *),
        [FIELD_TEXT_LIST] = sizeof(struct text_list),
    };
    memcpy((char *)to_record + field->offset, (const char *)from_record + field->offset,
           bytes[field->type]);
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
    switch (field->type) {
    case FIELD_SWITCH:
        append_choices(&phrase, SWITCH_CHOICES);
        break;
    case FIELD_CHOICE:
        append_choices(&phrase, field->choices);
        break;
    case FIELD_INTEGER:
    case FIELD_NUMBER:
    case FIELD_OPTIONAL_NUMBER:
        append_limit(&phrase, field->type == FIELD_INTEGER ? "a whole number from " : "",
                     field->min);
        append_limit(&phrase, " to ", field->max);
        if (field->unit)
            phrase_append(&phrase, " %s", field->unit);
        break;
    case FIELD_ENDPOINT:
        phrase_append(&phrase, ENDPOINT_FORMS);
        break;
    case FIELD_TEXT:
        phrase_append(&phrase, "%s", field->placeholder);
        break;
    case FIELD_TEXT_LIST:
        phrase_append(&phrase, "at most %zu of these", COUNT_OF((struct text_list){0}.items));
        break;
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
