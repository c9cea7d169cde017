// Reads settings from a file, through libconfig.
#include <errno.h>
#include <libconfig.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config/settings.h"
#include "daemon/config/source_text.h"

enum {
    MAX_FILE_BYTES = 1 << 20 // far more than any configuration, far less than a capture
};

static char *read_text(const char *path, size_t *length, struct error *error)
{
    FILE *file = fopen(path, "re");
    char *text = file ? calloc(MAX_FILE_BYTES + 1, 1) : NULL;
    *length = text ? fread(text, 1, MAX_FILE_BYTES, file) : 0;

    bool is_read = true;
    if (!text || ferror(file))
        is_read = error_set(error, "%s: cannot read the configuration: %s", path, strerror(errno));
    else if (*length == MAX_FILE_BYTES)
        is_read =
            error_set(error, "%s: is too long for a configuration; expected less than 1 MiB", path);

    if (file)
        fclose(file);
    if (is_read)
        return text;
    free(text);
    return NULL;
}

// Quotes the line as the user wrote it, not as libconfig was given it.
static bool refuse_syntax(const config_t *tree, const char *text, const char *path,
                          struct error *error)
{
    const int line = config_error_line(tree);
    for (int passed = 1; passed < line; passed++) {
        text += strcspn(text, "\r\n");
        text += *text == '\r';
        text += *text == '\n';
    }
    text += strspn(text, " \t");
    return error_set(error,
                     "%s:%d: %s at '%.*s'; expected GROUP = { KEY = VALUE; ... };, each once", path,
                     line, config_error_text(tree), (int)strcspn(text, "\r\n"), text);
}

static struct origin origin_of(const config_setting_t *setting, const char *path)
{
    return (struct origin){.source = path, .line = config_setting_source_line(setting)};
}

static bool take_value(struct settings *settings, const char *name, const config_setting_t *setting,
                       const char *path, struct error *error)
{
    const struct origin origin = origin_of(setting, path);
    enum key key;
    struct error cause;
    if (!key_find(name, &key, &cause))
        return origin_refuse(origin, name, error, "%s", cause.text);
    const char *value = config_setting_get_string(setting);
    if (!value)
        return origin_refuse(origin, name, error, "a list or group is not accepted; expected %s",
                             field_accepted(&KEYS[key]).text);
    return settings_assign(settings, key, value, origin, error);
}

static bool take_group(struct settings *settings, const config_setting_t *group, const char *path,
                       struct error *error)
{
    const char *group_name = config_setting_name(group);
    bool is_known = false;
    for (enum key key = 0; key < KEY_COUNT; key++) {
        if (key_is_in_group(key, group_name)) {
            settings->origins[key] = origin_of(group, path);
            is_known = true;
        }
    }
    if (is_known && !config_setting_is_group(group))
        return origin_refuse(origin_of(group, path), group_name, error,
                             "expected a group: %s = { KEY = VALUE; ... };", group_name);

    const int members = config_setting_is_group(group) ? config_setting_length(group) : 0;
    if (!is_known && members == 0)
        return take_value(settings, group_name, group, path, error);
    for (int index = 0; index < members; index++) {
        const config_setting_t *member = config_setting_get_elem(group, (unsigned)index);
        struct phrase name = {""};
        phrase_append(&name, "%s.%s", group_name, config_setting_name(member));
        if (!take_value(settings, name.text, member, path, error))
            return false;
    }
    return true;
}

bool settings_read_file(struct settings *settings, const char *path, struct error *error)
{
    size_t length;
    char *text = read_text(path, &length, error);
    char *prepared = text ? source_text_prepare(text, length, path, error) : NULL;
    if (!prepared) {
        free(text);
        return false;
    }
    for (enum key key = 0; key < KEY_COUNT; key++)
        settings->origins[key] = (struct origin){.source = path};

    config_t tree;
    config_init(&tree);
    bool accepted = config_read_string(&tree, prepared) || refuse_syntax(&tree, text, path, error);
    const config_setting_t *root = config_root_setting(&tree);
    for (int index = 0; accepted && index < config_setting_length(root); index++)
        accepted =
            take_group(settings, config_setting_get_elem(root, (unsigned)index), path, error);
    config_destroy(&tree);
    free(prepared);
    free(text);
    return accepted;
}
