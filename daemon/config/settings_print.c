// Writes settings as a configuration file.
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "daemon/config/settings.h"

static void print_quoted(FILE *file, const char *text)
{
    fputc('"', file);
    for (; *text; text++) {
        const unsigned char byte = (unsigned char)*text;
        fprintf(file, iscntrl(byte) || byte == '"' || byte == '\\' ? "\\x%02x" : "%c", byte);
    }
    fputc('"', file);
}

static void print_number(FILE *file, double number)
{
    // As an integer it would wrap in any other program that reads the file with libconfig.
    const bool needs_point = fabs(number) > INT32_MAX && number == floor(number);
    fprintf(file, "%s%s", text_from_number(number).text, needs_point ? ".0" : "");
}

static void print_value(FILE *file, const struct field *key, const void *value)
{
    const struct optional_number *optional = value;
    const struct endpoint *endpoint = value;
    if (key->type == FIELD_SWITCH)
        fputs(*(const bool *)value ? "true" : "false", file);
    else if (key->type == FIELD_CHOICE)
        print_quoted(file, choice_name(key->choices, *(const int *)value));
    else if (key->type == FIELD_INTEGER)
        fprintf(file, "%" PRId64, *(const int64_t *)value);
    else if (key->type == FIELD_NUMBER)
        print_number(file, *(const double *)value);
    else if (key->type == FIELD_OPTIONAL_NUMBER && optional->is_set)
        print_number(file, optional->value);
    else if (key->type == FIELD_ENDPOINT && endpoint->transport != TRANSPORT_NONE)
        print_quoted(file, endpoint->text);
    else
        print_quoted(file, key->unset_word);
}

// The groups of the keys from `key` up to `end`, all of which lie in the record.
static void print_groups(FILE *file, const void *record, enum key key, enum key end, int indent)
{
    while (key < end) {
        struct phrase group = {""};
        phrase_append(&group, "%.*s", (int)strcspn(KEYS[key].name, "."), KEYS[key].name);
        fprintf(file, "%*s%s = {\n", indent, "", group.text);
        for (; key < end && key_is_in_group(key, group.text); key++) {
            fprintf(file, "%*s    %s = ", indent, "", KEYS[key].name + strlen(group.text) + 1);
            print_value(file, &KEYS[key], (const char *)record + KEYS[key].offset);
            fputs(";\n", file);
        }
        fprintf(file, "%*s};\n", indent, "");
    }
}

// Each is printed whole, which leaves nothing for defaults to say.
static void print_channels(FILE *file, const struct settings *settings)
{
    fputs("channels = (\n", file);
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        fprintf(file, "    {\n        name = \"%s\";\n", channel->name);
        print_groups(file, channel, FIRST_CHANNEL_KEY, END_OF_CHANNEL_KEYS, 8);
        fputs(index + 1 < settings->channel_count ? "    },\n" : "    }\n", file);
    }
    fputs(");\n", file);
}

void settings_print(const struct settings *settings, FILE *file)
{
    print_groups(file, settings, 0, FIRST_CHANNEL_KEY, 0);
    if (settings->channels[0].is_listed)
        print_channels(file, settings);
    else
        print_groups(file, &settings->channels[0], FIRST_CHANNEL_KEY, END_OF_CHANNEL_KEYS, 0);
    print_groups(file, settings, END_OF_CHANNEL_KEYS, KEY_COUNT, 0);
}
