// Assigns keys: the defaults, single values, channels and outputs, and the arguments of --set.
#include "daemon/config/settings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

// What a channel's name may hold: these are safe in a file's name, a log line and a --set.
static const char NAME_LETTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "_-";
static const char CHANNELS_PREFIX[] = "channels.";
static const char OUTPUT_PREFIX[] = "output.";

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

struct phrase settings_path(const struct channel_config *scope, const char *name)
{
    struct phrase path = {""};
    if (scope->is_listed)
        phrase_append(&path, "%s%s.", CHANNELS_PREFIX, scope->name);
    phrase_append(&path, "%s", name);
    return path;
}

static void *record_of(struct settings *settings, struct channel_config *scope, enum key key)
{
    return key_is_of_channel(key) ? (void *)scope : settings;
}

static struct output_config *add_output(struct channel_config *scope, struct origin origin)
{
    struct output_config *output = &scope->outputs[scope->output_count++];
    for (enum key key = FIRST_OUTPUT_KEY; key < END_OF_CHANNEL_KEYS; key++)
        field_set_default(&KEYS[key], output);
    origins_fill(output->origins, OUTPUT_KEY_COUNT, origin);
    return output;
}

struct output_config *settings_reach_output(struct channel_config *scope, size_t position,
                                            struct origin origin, struct error *error)
{
    if (position < scope->output_count)
        return &scope->outputs[position];
    if (position == scope->output_count && position < MAX_OUTPUTS)
        return add_output(scope, origin);
    if (position >= MAX_OUTPUTS)
        error_set(error, "there are too many outputs; expected at most %d", MAX_OUTPUTS);
    else
        error_set(error,
                  "there is no such output; expected a position from 0 to %zu, which adds one",
                  scope->output_count);
    return NULL;
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){.channel_count = 1, .channels[0].name = "main"};
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (!key_is_of_output(key))
            field_set_default(&KEYS[key], record_of(settings, &settings->top, key));
    add_output(&settings->top, (struct origin){0});
}

// Turns output.2.format into output.format and 2. Any other name stays, with position 0.
static struct phrase without_position(const char *name, size_t *position)
{
    struct phrase plain = {""};
    const char *rest = name;
    const size_t digits = text_skip_prefix(&rest, OUTPUT_PREFIX) ? strspn(rest, DIGITS) : 0;
    const bool has_position = digits > 0 && rest[digits] == '.';
    *position = has_position ? strtoull(rest, NULL, 10) : 0;
    phrase_append(&plain, "%s%s", has_position ? OUTPUT_PREFIX : "",
                  has_position ? rest + digits + 1 : name);
    return plain;
}

// The error gives only the reason.
static bool assign(struct settings *settings, struct channel_config *scope, const char *name,
                   const char *value, struct origin origin, struct error *error)
{
    enum key key;
    size_t position;
    if (!key_find(without_position(name, &position).text, &key, error))
        return false;
    if (scope != &settings->top && !key_is_of_channel(key))
        return error_set(error, "is shared by all channels; expected it outside them, as %s", name);
    void *record = record_of(settings, scope, key);
    struct origin *noted = &scope->origins[key];
    if (key_is_of_output(key)) {
        if (!(record = settings_reach_output(scope, position, origin, error)))
            return false;
        noted = &scope->outputs[position].origins[key - FIRST_OUTPUT_KEY];
    }
    *noted = (struct origin){origin.source, origin.line, .given = true};
    return value ? field_parse(&KEYS[key], value, record, error)
                 : error_set(error, "a list or group is not accepted; expected %s",
                             field_accepted(&KEYS[key]).text);
}

bool settings_assign_by_name(struct settings *settings, struct channel_config *scope,
                             const char *name, const char *value, struct origin origin,
                             struct error *error)
{
    return assign(settings, scope, name, value, origin, error) ||
           origin_refuse(origin, settings_path(scope, name).text, error, "%s", error->text);
}

bool settings_assign(struct settings *settings, struct channel_config *scope, enum key key,
                     const char *value, struct origin origin, struct error *error)
{
    return settings_assign_by_name(settings, scope, KEYS[key].name, value, origin, error);
}

static bool is_position(const char *word)
{
    return word[0] != '\0' && word[strspn(word, DIGITS)] == '\0';
}

static bool check_new_channel(const struct settings *settings, const char *name,
                              struct error *error)
{
    if (settings->channel_count == MAX_CHANNELS)
        return error_set(error, "there are too many; expected at most %d", MAX_CHANNELS);
    const size_t length = strlen(name);
    if (length == 0 || length > MAX_NAME_LETTERS || strspn(name, NAME_LETTERS) != length ||
        name[0] == '-' || is_position(name))
        return error_set(error,
                         "\"%.120s\" is not accepted as a name; expected 1 to %d of a-z, A-Z, 0-9, "
                         "_ and -, not starting with - and not only digits",
                         name, MAX_NAME_LETTERS);
    // Channels' names go into the names of files, and some file systems ignore case.
    for (size_t index = 0; index < settings->channel_count; index++)
        if (strcasecmp(name, settings->channels[index].name) == 0)
            return error_set(error,
                             "the name \"%s\" is taken by an earlier channel; expected one of its "
                             "own, whatever the letter case",
                             name);
    return true;
}

struct channel_config *settings_add_channel(struct settings *settings, const char *name,
                                            struct origin origin, struct error *error)
{
    if (!settings->channels[0].is_listed)
        settings->channel_count = 0;
    if (!check_new_channel(settings, name, error)) {
        origin_refuse(origin, "channels", error, "%s", error->text);
        return NULL;
    }
    struct channel_config *channel = &settings->channels[settings->channel_count++];
    *channel = (struct channel_config){.is_listed = true};
    snprintf(channel->name, sizeof channel->name, "%s", name);
    origins_fill(channel->origins, KEY_COUNT, origin);
    add_output(channel, origin);
    return channel;
}

// `word` is a channel's name or its position.
static struct channel_config *find_channel(struct settings *settings, const char *word,
                                           struct error *error)
{
    struct phrase names = {""};
    for (size_t index = 0; index < settings->channel_count; index++) {
        struct channel_config *channel = &settings->channels[index];
        if (is_position(word) ? strtoull(word, NULL, 10) == index
                              : strcasecmp(word, channel->name) == 0)
            return channel;
        phrase_append(&names, "%s%s", index > 0 ? ", " : "", channel->name);
    }
    error_set(error, "there is no such channel; expected a position from 0 to %zu, or one of: %s",
              settings->channel_count - 1, names.text);
    return NULL;
}

static bool override(struct settings *settings, const char *assignment, struct error *error)
{
    const struct origin origin = {.source = "--set"};
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return origin_refuse(origin, assignment, error, "expected KEY=VALUE");
    struct phrase path = {""};
    phrase_append(&path, "%.*s", (int)(equals - assignment), assignment);

    struct channel_config *scope = &settings->top;
    const char *rest = path.text;
    if (text_skip_prefix(&rest, CHANNELS_PREFIX) || strcmp(rest, "channels") == 0) {
        struct phrase word = {""};
        phrase_append(&word, "%.*s", (int)strcspn(rest, "."), rest);
        rest += strlen(word.text);
        if (!text_skip_prefix(&rest, ".") || !strchr(rest, '.'))
            return origin_refuse(origin, path.text, error, "expected channels.NAME.GROUP.KEY");
        scope = find_channel(settings, word.text, error);
        if (!scope)
            return origin_refuse(origin, path.text, error, "%s", error->text);
        if (!scope->is_listed) // the only channel's keys are those of the top level
            scope = &settings->top;
    }
    return settings_assign_by_name(settings, scope, rest, equals + 1, origin, error);
}

bool settings_override(struct settings *settings, const struct text_list *assignments,
                       struct error *error)
{
    for (size_t index = 0; index < assignments->count; index++)
        if (!override(settings, assignments->items[index], error))
            return false;
    return true;
}

struct encoder_settings settings_for_encoder(const struct channel_config *channel, size_t position)
{
    struct encoder_settings settings = {
        .format = channel->outputs[position].format,
        .dqe_bits = (size_t)channel->outputs[position].dqe_bits,
        .bit_rate_hz = channel->signal.bit_rate_hz,
        .code = channel->pcm.code,
        .word_bits = (size_t)channel->pcm.word_bits,
        .frames = frame_config_format(&channel->pcm.frames),
    };
    memcpy(settings.channel, channel->name, sizeof settings.channel);
    return settings;
}
