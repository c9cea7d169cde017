// Prints settings as a configuration file, for --check and for what `pcmfm scan` proposes.
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "daemon/base/utc.h"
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

// The value of a key whose type is printed in quotes. Empty if it is not set.
static const char *text_of(const struct field *key, const void *value, struct phrase *room)
{
    const struct hex_number *hex = value;
    const struct optional_time *time = value;
    if (key->type == FIELD_CHOICE)
        return choice_name(key->choices, *(const int *)value);
    if (key->type == FIELD_ENDPOINT || key->type == FIELD_DESTINATION ||
        key->type == FIELD_LISTENING)
        return ((const struct endpoint *)value)->text;
    if (key->type == FIELD_PATH || key->type == FIELD_WORDS || key->type == FIELD_HOST_NAMES)
        return ((const struct path *)value)->text;
    if (key->type == FIELD_HEX && hex->digits > 0)
        phrase_append(room, "%0*" PRIX64, hex->digits, hex->value);
    if (key->type == FIELD_TIME && time->is_set)
        phrase_append(room, "%s", utc_format(time->utc_ns).text);
    return room->text;
}

static void print_value(FILE *file, const struct field *key, const void *value)
{
    const struct optional_number *optional = value;
    const bool is_optional =
        key->type == FIELD_OPTIONAL_NUMBER || key->type == FIELD_OPTIONAL_INTEGER;
    struct phrase room = {""};
    const char *text = text_of(key, value, &room);
    if (key->type == FIELD_SWITCH)
        fputs(*(const bool *)value ? "true" : "false", file);
    else if (key->type == FIELD_INTEGER)
        fprintf(file, "%" PRId64, *(const int64_t *)value);
    else if (key->type == FIELD_NUMBER)
        print_number(file, *(const double *)value);
    else if (is_optional && optional->is_set)
        print_number(file, optional->value);
    else
        print_quoted(file, text[0] ? text : key->unset_word);
}

static void print_member(FILE *file, const void *record, enum key key, int indent)
{
    fprintf(file, "%*s%s = ", indent, "", strchr(KEYS[key].name, '.') + 1);
    print_value(file, &KEYS[key], (const char *)record + KEYS[key].offset);
    fputs(";\n", file);
}

struct printer {
    FILE *file;
    bool prints_all; // or only the keys that were given
};

// Prints the keys from `first` up to `end`, whose values are all in `record`. `origins` begins with
// that of `first`. A group of which no key is printed is left out.
static void print_groups(struct printer printer, const void *record, const struct origin *origins,
                         enum key first, enum key end, int indent)
{
    for (enum key key = first; key < end;) {
        struct phrase group = {""};
        phrase_append(&group, "%.*s", (int)strcspn(KEYS[key].name, "."), KEYS[key].name);
        size_t members = 0;
        for (; key < end && key_is_in_group(key, group.text); key++) {
            if (!printer.prints_all && !origins[key - first].given)
                continue;
            if (members++ == 0)
                fprintf(printer.file, "%*s%s = {\n", indent, "", group.text);
            print_member(printer.file, record, key, indent + 4);
        }
        if (members > 0)
            fprintf(printer.file, "%*s};\n", indent, "");
    }
}

static void print_channel(struct printer printer, const struct channel_config *channel, int indent)
{
    const struct output_config *outputs = channel->outputs;
    print_groups(printer, channel, channel->origins + FIRST_CHANNEL_KEY, FIRST_CHANNEL_KEY,
                 FIRST_OUTPUT_KEY, indent);
    if (channel->output_count == 1) {
        print_groups(printer, outputs, outputs->origins, FIRST_OUTPUT_KEY, END_OF_CHANNEL_KEYS,
                     indent);
        return;
    }
    FILE *file = printer.file;
    fprintf(file, "%*soutput = (\n", indent, "");
    for (size_t index = 0; index < channel->output_count; index++) {
        fprintf(file, "%*s{\n", indent + 4, "");
        for (enum key key = FIRST_OUTPUT_KEY; key < END_OF_CHANNEL_KEYS; key++)
            if (printer.prints_all || outputs[index].origins[key - FIRST_OUTPUT_KEY].given)
                print_member(file, &outputs[index], key, indent + 8);
        fprintf(file, "%*s}%s\n", indent + 4, "", index + 1 < channel->output_count ? "," : "");
    }
    fprintf(file, "%*s);\n", indent, "");
}

// Each channel is printed with what it has inherited, so the top level needs no defaults.
static void print_channels(struct printer printer, const struct settings *settings)
{
    FILE *file = printer.file;
    fputs("channels = (\n", file);
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        fprintf(file, "    {\n        name = \"%s\";\n", channel->name);
        for (size_t slot = 0; settings->inputs[0].name[0] && slot < channel->input_count; slot++)
            fprintf(file, "%s\"%s\"%s", slot == 0 ? "        from = [ " : ", ",
                    settings->inputs[channel->inputs[slot]].name,
                    slot + 1 == channel->input_count ? " ];\n" : "");
        print_channel(printer, channel, 8);
        fputs(index + 1 < settings->channel_count ? "    },\n" : "    }\n", file);
    }
    fputs(");\n", file);
}

// Likewise each input.
static void print_inputs(struct printer printer, const struct settings *settings)
{
    FILE *file = printer.file;
    fputs("inputs = (\n", file);
    for (size_t index = 0; index < settings->input_count; index++) {
        const struct input_entry *input = &settings->inputs[index];
        fprintf(file, "    {\n        name = \"%s\";\n", input->name);
        for (enum key key = 0; key_is_of_input(key); key++)
            if (printer.prints_all || input->origins[key].given)
                print_member(file, &input->config, key, 8);
        fputs(index + 1 < settings->input_count ? "    },\n" : "    }\n", file);
    }
    fputs(");\n", file);
}

static void print_settings(struct printer printer, const struct settings *settings)
{
    const struct origin *top = settings->top.origins;
    if (settings->inputs[0].name[0])
        print_inputs(printer, settings);
    else
        print_groups(printer, &settings->input, top, 0, INPUT_KEY_COUNT, 0);
    if (settings->channels[0].is_listed)
        print_channels(printer, settings);
    else
        print_channel(printer, &settings->channels[0], 0);
    print_groups(printer, settings, top + END_OF_CHANNEL_KEYS, END_OF_CHANNEL_KEYS, KEY_COUNT, 0);
}

void settings_print(const struct settings *settings, FILE *file)
{
    print_settings((struct printer){file, .prints_all = true}, settings);
}

void settings_print_given(const struct settings *settings, FILE *file)
{
    print_settings((struct printer){file, .prints_all = false}, settings);
}
