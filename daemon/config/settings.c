#include "daemon/config/settings.h"

#include <stdarg.h>
#include <string.h>

bool origin_refuse(struct origin origin, const char *name, struct error *error, const char *format,
                   ...)
{
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);

    if (!origin.source)
        return error_set(error, "%s: %s", name, reason.text);
    if (origin.line == 0)
        return error_set(error, "%s: %s: %s", origin.source, name, reason.text);
    return error_set(error, "%s:%u: %s: %s", origin.source, origin.line, name, reason.text);
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){.channel.name = "main"};
    fields_set_defaults(KEYS, settings);
}

bool settings_assign(struct settings *settings, enum key key, const char *value,
                     struct origin origin, struct error *error)
{
    struct error cause;
    settings->given[key] = true;
    settings->origins[key] = origin;
    return field_parse(&KEYS[key], value, settings, &cause) ||
           origin_refuse(origin, KEYS[key].name, error, "%s", cause.text);
}

static bool override(struct settings *settings, const char *assignment, struct error *error)
{
    const struct origin origin = {.source = "--set"};
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return origin_refuse(origin, assignment, error, "expected KEY=VALUE");

    struct phrase name = {""};
    phrase_append(&name, "%.*s", (int)(equals - assignment), assignment);
    enum key key;
    struct error cause;
    if (!key_find(name.text, &key, &cause))
        return origin_refuse(origin, name.text, error, "%s", cause.text);
    return settings_assign(settings, key, equals + 1, origin, error);
}

bool settings_override(struct settings *settings, const struct text_list *assignments,
                       struct error *error)
{
    for (size_t index = 0; index < assignments->count; index++)
        if (!override(settings, assignments->items[index], error))
            return false;
    return true;
}
