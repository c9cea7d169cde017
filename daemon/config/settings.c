// Assigns keys: the defaults, single values, channels and outputs, and the arguments of --set.
#include "daemon/config/settings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

// What the name of a channel or an input may hold: these are safe in a file's name, a log line and
// a --set.
static const char NAME_LETTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "_-";
static const char CHANNELS_PREFIX[] = "channels.";
static const char INPUTS_PREFIX[] = "inputs.";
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

struct phrase settings_input_path(const struct input_entry *input, enum key key)
{
    return input->name[0]
               ? phrase_format("%s%s%s", INPUTS_PREFIX, input->name, strchr(KEYS[key].name, '.'))
               : phrase_format("%s", KEYS[key].name);
}

static void *record_of(struct settings *settings, struct channel_config *scope, enum key key)
{
    if (key_is_of_input(key))
        return &settings->input;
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
    *settings = (struct settings){.input_count = 1, .channel_count = 1, .channels[0].name = "main"};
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

static bool parse(enum key key, const char *value, void *record, struct error *error)
{
    return value ? field_parse(&KEYS[key], value, record, error)
                 : error_set(error, "a list or group is not accepted; expected %s",
                             field_accepted(&KEYS[key]).text);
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
    return parse(key, value, record, error);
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

// `taken` are the names so far, of what `kind` says.
static bool check_new_name(const char *name, const char *const *taken, size_t count, size_t most,
                           const char *kind, struct error *error)
{
    if (count == most)
        return error_set(error, "there are too many; expected at most %zu", most);
    const size_t length = strlen(name);
    if (length == 0 || length > MAX_NAME_LETTERS || strspn(name, NAME_LETTERS) != length ||
        name[0] == '-' || is_position(name))
        return error_set(error,
                         "\"%.120s\" is not accepted as a name; expected 1 to %d of a-z, A-Z, 0-9, "
                         "_ and -, not starting with - and not only digits",
                         name, MAX_NAME_LETTERS);
    // Names go into the names of files, and some file systems ignore case.
    for (size_t index = 0; index < count; index++)
        if (strcasecmp(name, taken[index]) == 0)
            return error_set(error,
                             "the name \"%s\" is taken by an earlier %s; expected one of its "
                             "own, whatever the letter case",
                             name, kind);
    return true;
}

struct name_list {
    size_t count;
    const char *names[MAX_CHANNELS];
};

static struct name_list channel_names(const struct settings *settings)
{
    struct name_list list = {.count = settings->channel_count};
    for (size_t index = 0; index < list.count; index++)
        list.names[index] = settings->channels[index].name;
    return list;
}

static struct name_list input_names(const struct settings *settings)
{
    struct name_list list = {.count = settings->input_count};
    for (size_t index = 0; index < list.count; index++)
        list.names[index] = settings->inputs[index].name;
    return list;
}

struct input_entry *settings_add_input(struct settings *settings, const char *name,
                                       struct origin origin, struct error *error)
{
    if (settings->inputs[0].name[0] == '\0')
        settings->input_count = 0;
    const struct name_list taken = input_names(settings);
    if (!check_new_name(name, taken.names, taken.count, MAX_INPUTS, "input", error)) {
        origin_refuse(origin, "inputs", error, "%s", error->text);
        return NULL;
    }
    struct input_entry *input = &settings->inputs[settings->input_count++];
    *input = (struct input_entry){0};
    snprintf(input->name, sizeof input->name, "%s", name);
    origins_fill(input->origins, INPUT_KEY_COUNT, origin);
    return input;
}

bool settings_assign_to_input(struct input_entry *input, const char *member, const char *value,
                              struct origin origin, struct error *error)
{
    enum key key;
    if (key_find(phrase_format("input.%s", member).text, &key, error) &&
        parse(key, value, &input->config, error)) {
        input->origins[key] = (struct origin){origin.source, origin.line, .given = true};
        return true;
    }
    return origin_refuse(origin, phrase_format("%s%s.%s", INPUTS_PREFIX, input->name, member).text,
                         error, "%s", error->text);
}

void settings_inherit_input(const struct settings *settings, struct input_entry *input)
{
    if (input->name[0] == '\0') {
        input->config = settings->input;
        memcpy(input->origins, settings->top.origins, sizeof input->origins);
        return;
    }
    for (enum key key = 0; key_is_of_input(key); key++) {
        if (input->origins[key].given)
            continue;
        field_copy(&KEYS[key], &settings->input, &input->config);
        if (settings->top.origins[key].given)
            input->origins[key] = settings->top.origins[key];
    }
}

bool settings_assign_from(struct channel_config *channel, const char *names, struct origin origin,
                          struct error *error)
{
    channel->from_origin = (struct origin){origin.source, origin.line, .given = true};
    const int length =
        snprintf(channel->from.text, sizeof channel->from.text, "%s", names ? names : "");
    return ((size_t)length < sizeof channel->from.text &&
            strspn(channel->from.text, NAME_SEPARATORS) < (size_t)length) ||
           origin_refuse(origin, settings_path(channel, "from").text, error,
                         "expected the names of 1 to %d inputs, as in [ \"NAME\", ... ]",
                         MAX_INPUTS);
}

void settings_view_input(const struct settings *settings, size_t input, struct settings *view)
{
    view->input = settings->inputs[input].config;
    view->input_count = 1;
    view->inputs[0] = settings->inputs[input];
    view->top = settings->top;
    for (size_t index = 0; index < settings->channel_count; index++) {
        if (!channel_takes_input(&settings->channels[index], input))
            continue;
        struct channel_config *channel = &view->channels[view->channel_count++];
        *channel = settings->channels[index];
        channel->input_count = 1;
        channel->inputs[0] = 0;
        channel->signal.frequency_offset_hz =
            signal_offset_hz(&channel->signal, view->input.center_frequency_hz.value);
    }
}

struct channel_config *settings_add_channel(struct settings *settings, const char *name,
                                            struct origin origin, struct error *error)
{
    if (!settings->channels[0].is_listed)
        settings->channel_count = 0;
    const struct name_list taken = channel_names(settings);
    if (!check_new_name(name, taken.names, taken.count, MAX_CHANNELS, "channel", error)) {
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

// `word` is a name in the list, or a position.
static bool find_named(struct name_list list, const char *kind, const char *word, size_t *position,
                       struct error *error)
{
    struct phrase names = {""};
    for (*position = 0; *position < list.count; ++*position) {
        if (is_position(word) ? strtoull(word, NULL, 10) == *position
                              : word[0] && strcasecmp(word, list.names[*position]) == 0)
            return true;
        phrase_append(&names, "%s%s", *position > 0 ? ", " : "", list.names[*position]);
    }
    if (names.text[0] == '\0')
        return error_set(error, "there is no such %s, since there is no list of %ss", kind, kind);
    return error_set(error, "there is no such %s; expected a position from 0 to %zu, or one of: %s",
                     kind, list.count - 1, names.text);
}

bool settings_find_input(const struct settings *settings, const char *word, size_t *position,
                         struct error *error)
{
    return find_named(input_names(settings), "input", word, position, error);
}

// Takes the word before the next dot off the path. False if there is no dot.
static bool take_word(const char **rest, struct phrase *word)
{
    *word = phrase_format("%.*s", (int)strcspn(*rest, "."), *rest);
    *rest += strlen(word->text);
    return text_skip_prefix(rest, ".");
}

// In both of these, `rest` is what follows the list's name in the path.

static bool override_input(struct settings *settings, const char *path, const char *rest,
                           const char *value, struct origin origin, struct error *error)
{
    struct phrase word;
    size_t position;
    if (!take_word(&rest, &word))
        return origin_refuse(origin, path, error, "expected inputs.NAME.KEY");
    if (!settings_find_input(settings, word.text, &position, error))
        return origin_refuse(origin, path, error, "%s", error->text);
    if (settings->inputs[position].name[0] == '\0') // the only input's keys are the top level's
        return settings_assign_by_name(settings, &settings->top,
                                       phrase_format("input.%s", rest).text, value, origin, error);
    return settings_assign_to_input(&settings->inputs[position], rest, value, origin, error);
}

static bool override_channel(struct settings *settings, const char *path, const char *rest,
                             const char *value, struct origin origin, struct error *error)
{
    struct phrase word;
    size_t position;
    if (!take_word(&rest, &word) || !(strchr(rest, '.') || strcmp(rest, "from") == 0))
        return origin_refuse(origin, path, error, "expected channels.NAME.GROUP.KEY");
    if (!find_named(channel_names(settings), "channel", word.text, &position, error))
        return origin_refuse(origin, path, error, "%s", error->text);
    struct channel_config *channel = &settings->channels[position];
    if (strcmp(rest, "from") == 0)
        return settings_assign_from(channel, value, origin, error);
    // The only channel's keys are those of the top level.
    return settings_assign_by_name(settings, channel->is_listed ? channel : &settings->top, rest,
                                   value, origin, error);
}

static bool override(struct settings *settings, const char *assignment, struct error *error)
{
    const struct origin origin = {.source = "--set"};
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return origin_refuse(origin, assignment, error, "expected KEY=VALUE");
    const struct phrase path = phrase_format("%.*s", (int)(equals - assignment), assignment);
    const char *rest = path.text;
    if (text_skip_prefix(&rest, CHANNELS_PREFIX) || strcmp(rest, "channels") == 0)
        return override_channel(settings, path.text, rest, equals + 1, origin, error);
    if (text_skip_prefix(&rest, INPUTS_PREFIX) || strcmp(rest, "inputs") == 0)
        return override_input(settings, path.text, rest, equals + 1, origin, error);
    return settings_assign_by_name(settings, &settings->top, rest, equals + 1, origin, error);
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
