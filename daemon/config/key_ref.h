// Points at a key in the settings, so that a refusal can name it and say where it was given.
#pragma once

#include <string.h>

#include "daemon/config/settings.h"

// One key of a channel, of an input or of the top level; for an output's key, also the output's
// position.
struct key_ref {
    const struct channel_config *scope;
    size_t position;
    enum key key;
    const struct input_entry *input; // in place of the scope, for an input's key
};

static inline struct key_ref with_key(struct key_ref ref, enum key key)
{
    return (struct key_ref){ref.scope, ref.position, key, ref.input};
}

static inline struct origin origin_of(struct key_ref ref)
{
    if (ref.input && key_is_of_input(ref.key))
        return ref.input->origins[ref.key];
    return key_is_of_output(ref.key)
               ? ref.scope->outputs[ref.position].origins[ref.key - FIRST_OUTPUT_KEY]
               : ref.scope->origins[ref.key];
}

// The name as --set would have it, with the output's position if there are several.
static inline struct phrase path_of(struct key_ref ref)
{
    if (ref.input)
        return settings_input_path(ref.input, ref.key);
    if (!key_is_of_output(ref.key) || ref.scope->output_count == 1)
        return settings_path(ref.scope, KEYS[ref.key].name);
    struct phrase path = settings_path(ref.scope, "output");
    phrase_append(&path, ".%zu%s", ref.position, strchr(KEYS[ref.key].name, '.'));
    return path;
}

#define REFUSE_AT(ref, error, ...)                                                                 \
    origin_refuse(origin_of(ref), path_of(ref).text, error, __VA_ARGS__)
#define REFUSE(scope, key, ...) REFUSE_AT(((struct key_ref){scope, 0, key, NULL}), __VA_ARGS__)
// For an error that holds its reason already.
#define BLAME(ref, error) REFUSE_AT(ref, error, "%s", (error)->text)
