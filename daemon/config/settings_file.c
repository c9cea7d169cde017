// Reads settings from a file. libconfig parses its structure, and every value then goes as text to
// the same parser as those of --set.
#include <libconfig.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/config/libconfig_input.h"
#include "daemon/config/settings.h"

#define GROUP_FORM   "{ KEY = VALUE; ... }"
#define INPUT_FORM   "{ name = \"NAME\"; KEY = VALUE; ... }"
#define CHANNEL_FORM "{ name = \"NAME\"; GROUP = { ... }; ... }"

enum {
    MAX_TYPING_ERRORS = 2 // in a name that is taken for a misspelt "channels"; no group is as near
};

static const char *next_line(const char *text)
{
    text += strcspn(text, "\r\n");
    text += *text == '\r';
    return text + (*text == '\n');
}

static bool is_blank(const char *text)
{
    return text[strspn(text, " \t\r\n")] == '\0';
}

// Quotes the line as the user wrote it, not as libconfig was given it. Where libconfig ran out of
// text, it names a line past the last.
static bool refuse_syntax(const config_t *tree, const char *text, const char *path,
                          struct error *error)
{
    int line = 1;
    for (; line < config_error_line(tree); line++) {
        text = next_line(text);
        if (is_blank(text))
            return error_set(error,
                             "%s:%d: is cut short after this line; expected the rest of a "
                             "setting, or a closing } or )",
                             path, line);
    }
    text += strspn(text, " \t");
    return error_set(error,
                     "%s:%d: %s at '%.*s'; expected GROUP = { KEY = VALUE; ... };, each once", path,
                     line, config_error_text(tree), (int)strcspn(text, "\r\n"), text);
}

struct reader {
    struct settings *settings;
    const char *path;
    struct error *error;
};

static struct origin origin_of(const struct reader *reader, const config_setting_t *setting)
{
    return (struct origin){.source = reader->path, .line = config_setting_source_line(setting)};
}

// What takes several names also takes them as an array or a list of strings, which this joins. NULL
// for any other value. `text` is longer than a key allows, so a list that has been cut short here
// is still refused.
static const char *join_names(const config_setting_t *list, char *text, size_t size)
{
    if (!config_setting_is_aggregate(list))
        return config_setting_get_string(list);
    if (config_setting_is_group(list))
        return NULL;
    for (int index = 0; index < config_setting_length(list); index++) {
        const char *item = config_setting_get_string_elem(list, index);
        if (!item)
            return NULL;
        const size_t used = strlen(text);
        snprintf(text + used, size - used, "%s%s", index > 0 ? ", " : "", item);
    }
    return text;
}

static bool read_value(const struct reader *reader, struct channel_config *scope, const char *name,
                       const config_setting_t *setting)
{
    char joined[2 * sizeof(struct path)] = "";
    enum key key;
    struct error unknown;
    const char *value = key_find(name, &key, &unknown) && KEYS[key].type == FIELD_HOST_NAMES
                            ? join_names(setting, joined, sizeof joined)
                            : config_setting_get_string(setting);
    return settings_assign_by_name(reader->settings, scope, name, value, origin_of(reader, setting),
                                   reader->error);
}

static bool read_members(const struct reader *reader, struct channel_config *scope,
                         const char *prefix, const config_setting_t *group)
{
    for (int index = 0; index < config_setting_length(group); index++) {
        const config_setting_t *member = config_setting_get_elem(group, (unsigned)index);
        struct phrase name = {""};
        phrase_append(&name, "%s.%s", prefix, config_setting_name(member));
        if (!read_value(reader, scope, name.text, member))
            return false;
    }
    return true;
}

static bool read_output(const struct reader *reader, struct channel_config *scope, size_t position,
                        const char *name, const config_setting_t *group)
{
    const struct origin origin = origin_of(reader, group);
    const struct phrase path = settings_path(scope, name);
    if (!config_setting_is_group(group))
        return origin_refuse(origin, path.text, reader->error,
                             "expected a group, or a list of them: output = ( " GROUP_FORM
                             ", ... );");
    struct output_config *output = settings_reach_output(scope, position, origin, reader->error);
    if (!output)
        return origin_refuse(origin, path.text, reader->error, "%s", reader->error->text);
    origins_fill(output->origins, OUTPUT_KEY_COUNT, origin);
    return read_members(reader, scope, name, group);
}

static bool read_outputs(const struct reader *reader, struct channel_config *scope,
                         const config_setting_t *setting)
{
    if (!config_setting_is_list(setting) || config_setting_length(setting) == 0)
        return read_output(reader, scope, 0, "output", setting);
    for (unsigned position = 0; position < (unsigned)config_setting_length(setting); position++) {
        struct phrase name = {""};
        phrase_append(&name, "output.%u", position);
        if (!read_output(reader, scope, position, name.text,
                         config_setting_get_elem(setting, position)))
            return false;
    }
    return true;
}

static bool read_group(const struct reader *reader, struct channel_config *scope,
                       const config_setting_t *group)
{
    const char *group_name = config_setting_name(group);
    if (strcmp(group_name, "output") == 0)
        return read_outputs(reader, scope, group);
    bool is_known = false;
    for (enum key key = 0; key < KEY_COUNT; key++) {
        if (key_is_in_group(key, group_name)) {
            scope->origins[key] = origin_of(reader, group);
            is_known = true;
        }
    }
    if (is_known && !config_setting_is_group(group))
        return origin_refuse(origin_of(reader, group), settings_path(scope, group_name).text,
                             reader->error, "expected a group: %s = " GROUP_FORM ";", group_name);
    if (!is_known && (!config_setting_is_group(group) || config_setting_length(group) == 0))
        return read_value(reader, scope, group_name, group);
    return read_members(reader, scope, group_name, group);
}

static bool read_channel_member(const struct reader *reader, struct channel_config *channel,
                                const config_setting_t *member)
{
    char joined[2 * sizeof(struct path)] = "";
    if (strcmp(config_setting_name(member), "from") != 0)
        return read_group(reader, channel, member);
    return settings_assign_from(channel, join_names(member, joined, sizeof joined),
                                origin_of(reader, member), reader->error);
}

static bool read_channel(const struct reader *reader, const config_setting_t *entry)
{
    const config_setting_t *name = config_setting_get_member(entry, "name");
    if (!name || !config_setting_get_string(name))
        return origin_refuse(origin_of(reader, entry), "channels", reader->error,
                             "this one has no name; expected " CHANNEL_FORM);
    struct channel_config *channel = settings_add_channel(
        reader->settings, config_setting_get_string(name), origin_of(reader, name), reader->error);
    bool accepted = channel != NULL;
    for (int index = 0; accepted && index < config_setting_length(entry); index++) {
        const config_setting_t *member = config_setting_get_elem(entry, (unsigned)index);
        accepted = member == name || read_channel_member(reader, channel, member);
    }
    return accepted;
}

static bool read_input(const struct reader *reader, const config_setting_t *entry)
{
    const config_setting_t *name = config_setting_get_member(entry, "name");
    if (!name || !config_setting_get_string(name))
        return origin_refuse(origin_of(reader, entry), "inputs", reader->error,
                             "this one has no name; expected " INPUT_FORM);
    struct input_entry *input = settings_add_input(
        reader->settings, config_setting_get_string(name), origin_of(reader, name), reader->error);
    bool accepted = input != NULL;
    for (int index = 0; accepted && index < config_setting_length(entry); index++) {
        const config_setting_t *member = config_setting_get_elem(entry, (unsigned)index);
        accepted =
            member == name || settings_assign_to_input(input, config_setting_name(member),
                                                       config_setting_get_string(member),
                                                       origin_of(reader, member), reader->error);
    }
    return accepted;
}

static bool read_list(const struct reader *reader, const config_setting_t *list, const char *form,
                      bool (*read_entry)(const struct reader *, const config_setting_t *))
{
    const char *name = config_setting_name(list);
    if (!config_setting_is_list(list) || config_setting_length(list) == 0)
        return origin_refuse(origin_of(reader, list), name, reader->error,
                             "expected a list of one or more: %s = ( %s, ... );", name, form);
    for (int index = 0; index < config_setting_length(list); index++)
        if (!read_entry(reader, config_setting_get_elem(list, (unsigned)index)))
            return false;
    return true;
}

// "channels" is not in the table of keys, so a misspelling of it needs its own hint.
static bool read_top_setting(const struct reader *reader, const config_setting_t *setting)
{
    const char *name = config_setting_name(setting);
    if (strcmp(name, "channels") == 0)
        return read_list(reader, setting, CHANNEL_FORM, read_channel);
    if (strcmp(name, "inputs") == 0)
        return read_list(reader, setting, INPUT_FORM, read_input);
    if (strcmp(name, "input") == 0 && config_setting_is_list(setting))
        return origin_refuse(origin_of(reader, setting), name, reader->error,
                             "expected a group: input = " GROUP_FORM "; a list is called inputs");
    if (text_distance(name, "channels") <= MAX_TYPING_ERRORS)
        return origin_refuse(origin_of(reader, setting), name, reader->error,
                             "unknown key; the nearest is channels");
    return read_group(reader, &reader->settings->top, setting);
}

bool settings_read_file(struct settings *settings, const char *path, struct error *error)
{
    size_t length;
    char *text = text_file_read(path, "configuration", &length, error);
    char *prepared = text ? libconfig_input_prepare(text, length, path, error) : NULL;
    if (!prepared) {
        free(text);
        return false;
    }
    const struct origin whole_file = {.source = path};
    origins_fill(settings->top.origins, KEY_COUNT, whole_file);
    origins_fill(settings->top.outputs[0].origins, OUTPUT_KEY_COUNT, whole_file);
    const struct reader reader = {settings, path, error};

    config_t tree;
    config_init(&tree);
    bool accepted = config_read_string(&tree, prepared) || refuse_syntax(&tree, text, path, error);
    const config_setting_t *root = config_root_setting(&tree);
    for (int index = 0; accepted && index < config_setting_length(root); index++)
        accepted = read_top_setting(&reader, config_setting_get_elem(root, (unsigned)index));
    config_destroy(&tree);
    free(prepared);
    free(text);
    return accepted;
}

bool settings_load(struct settings *settings, const char *path, const struct text_list *assignments,
                   struct error *error)
{
    settings_init(settings);
    return settings_read_file(settings, path, error) &&
           settings_override(settings, assignments, error) &&
           settings_validate(settings, SETTINGS_FOR_DAEMON, error);
}
