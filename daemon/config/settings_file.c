// Reads settings from a file, through libconfig.
#include <libconfig.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/text_file.h"
#include "daemon/config/settings.h"
#include "daemon/config/source_text.h"
#include "dsp/base/numbers.h"

#define GROUP_FORM   "{ KEY = VALUE; ... }"
#define CHANNEL_FORM "{ name = \"NAME\"; GROUP = { ... }; ... }"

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

struct reading {
    struct settings *settings;
    const char *path;
    struct error *error;
};

static struct origin origin_of(const struct reading *reading, const config_setting_t *setting)
{
    return (struct origin){.source = reading->path, .line = config_setting_source_line(setting)};
}

// A key that takes several names also takes them as an array or a list. NULL unless it is one of
// texts. What does not fit is left off, and the rest is then too long for the key.
static const char *join_names(const char *name, const config_setting_t *list, char *text,
                              size_t size)
{
    enum key key;
    struct error unknown;
    if (!key_find(name, &key, &unknown) || KEYS[key].type != FIELD_HOST_NAMES ||
        config_setting_is_group(list))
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

static bool take_value(const struct reading *reading, struct channel_config *scope,
                       const char *name, const config_setting_t *setting)
{
    char joined[2 * sizeof(struct path)] = "";
    const char *value = config_setting_is_aggregate(setting)
                            ? join_names(name, setting, joined, sizeof joined)
                            : config_setting_get_string(setting);
    return settings_assign_by_name(reading->settings, scope, name, value,
                                   origin_of(reading, setting), reading->error);
}

static bool take_members(const struct reading *reading, struct channel_config *scope,
                         const char *prefix, const config_setting_t *group)
{
    for (int index = 0; index < config_setting_length(group); index++) {
        const config_setting_t *member = config_setting_get_elem(group, (unsigned)index);
        struct phrase name = {""};
        phrase_append(&name, "%s.%s", prefix, config_setting_name(member));
        if (!take_value(reading, scope, name.text, member))
            return false;
    }
    return true;
}

static void set_origin(struct output_config *output, struct origin origin)
{
    for (size_t index = 0; index < COUNT_OF(output->mentions); index++)
        output->mentions[index].origin = origin;
}

static bool take_output(const struct reading *reading, struct channel_config *scope,
                        size_t position, const char *name, const config_setting_t *group)
{
    const struct origin origin = origin_of(reading, group);
    struct error cause = {"expected a group, or a list of them: output = ( " GROUP_FORM ", ... );"};
    struct output_config *output = config_setting_is_group(group)
                                       ? settings_reach_output(scope, position, origin, &cause)
                                       : NULL;
    if (!output)
        return origin_refuse(origin, settings_path(scope, name).text, reading->error, "%s",
                             cause.text);
    set_origin(output, origin);
    return take_members(reading, scope, name, group);
}

static bool take_outputs(const struct reading *reading, struct channel_config *scope,
                         const config_setting_t *setting)
{
    if (!config_setting_is_list(setting) || config_setting_length(setting) == 0)
        return take_output(reading, scope, 0, "output", setting);
    for (unsigned position = 0; position < (unsigned)config_setting_length(setting); position++) {
        struct phrase name = {""};
        phrase_append(&name, "output.%u", position);
        if (!take_output(reading, scope, position, name.text,
                         config_setting_get_elem(setting, position)))
            return false;
    }
    return true;
}

static bool take_group(const struct reading *reading, struct channel_config *scope,
                       const config_setting_t *group)
{
    const char *group_name = config_setting_name(group);
    if (strcmp(group_name, "output") == 0)
        return take_outputs(reading, scope, group);
    bool is_known = false;
    for (enum key key = 0; key < KEY_COUNT; key++) {
        if (key_is_in_group(key, group_name)) {
            scope->mentions[key].origin = origin_of(reading, group);
            is_known = true;
        }
    }
    if (is_known && !config_setting_is_group(group))
        return origin_refuse(origin_of(reading, group), settings_path(scope, group_name).text,
                             reading->error, "expected a group: %s = " GROUP_FORM ";", group_name);
    if (!is_known && (!config_setting_is_group(group) || config_setting_length(group) == 0))
        return take_value(reading, scope, group_name, group);
    return take_members(reading, scope, group_name, group);
}

static bool take_channel(const struct reading *reading, const config_setting_t *entry)
{
    const config_setting_t *name = config_setting_get_member(entry, "name");
    if (!name || !config_setting_get_string(name))
        return origin_refuse(origin_of(reading, entry), "channels", reading->error,
                             "this one has no name; expected " CHANNEL_FORM);
    struct channel_config *channel =
        settings_add_channel(reading->settings, config_setting_get_string(name),
                             origin_of(reading, name), reading->error);
    bool accepted = channel != NULL;
    for (int index = 0; accepted && index < config_setting_length(entry); index++) {
        const config_setting_t *member = config_setting_get_elem(entry, (unsigned)index);
        accepted = member == name || take_group(reading, channel, member);
    }
    return accepted;
}

static bool take_channels(const struct reading *reading, const config_setting_t *list)
{
    if (!config_setting_is_list(list) || config_setting_length(list) == 0)
        return origin_refuse(origin_of(reading, list), "channels", reading->error,
                             "expected a list of one or more: channels = ( " CHANNEL_FORM
                             ", ... );");
    for (int index = 0; index < config_setting_length(list); index++)
        if (!take_channel(reading, config_setting_get_elem(list, (unsigned)index)))
            return false;
    return true;
}

// The list is not in the table of keys, whose hint for a misspelling of it would mislead.
static bool take_top_setting(const struct reading *reading, const config_setting_t *setting)
{
    const char *name = config_setting_name(setting);
    if (strcmp(name, "channels") == 0)
        return take_channels(reading, setting);
    if (text_distance(name, "channels") <= 2)
        return origin_refuse(origin_of(reading, setting), name, reading->error,
                             "unknown key; the nearest is channels");
    return take_group(reading, &reading->settings->top, setting);
}

bool settings_read_file(struct settings *settings, const char *path, struct error *error)
{
    size_t length;
    char *text = text_file_read(path, "configuration", &length, error);
    char *prepared = text ? source_text_prepare(text, length, path, error) : NULL;
    if (!prepared) {
        free(text);
        return false;
    }
    for (enum key key = 0; key < KEY_COUNT; key++)
        settings->top.mentions[key].origin = (struct origin){.source = path};
    set_origin(&settings->top.outputs[0], (struct origin){.source = path});
    const struct reading reading = {settings, path, error};

    config_t tree;
    config_init(&tree);
    bool accepted = config_read_string(&tree, prepared) || refuse_syntax(&tree, text, path, error);
    const config_setting_t *root = config_root_setting(&tree);
    for (int index = 0; accepted && index < config_setting_length(root); index++)
        accepted = take_top_setting(&reading, config_setting_get_elem(root, (unsigned)index));
    config_destroy(&tree);
    free(prepared);
    free(text);
    return accepted;
}
