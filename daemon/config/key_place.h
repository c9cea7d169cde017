// Pointing a refusal at a key, which may be an output's.
#pragma once

#include "daemon/config/settings.h"

// One key of a channel, or of one of its outputs.
struct place {
    const struct channel_config *scope;
    size_t position; // of the output
    enum key key;
};

static inline struct mention mention_at(struct place place)
{
    return key_is_of_output(place.key)
               ? place.scope->outputs[place.position].mentions[place.key - FIRST_OUTPUT_KEY]
               : place.scope->mentions[place.key];
}

static inline struct phrase path_of(struct place place)
{
    return key_is_of_output(place.key)
               ? settings_output_key_path(place.scope, place.position, place.key)
               : settings_path(place.scope, KEYS[place.key].name);
}

#define REFUSE_AT(place, error, ...)                                                               \
    origin_refuse(mention_at(place).origin, path_of(place).text, error, __VA_ARGS__)

static inline struct place beside(struct place place, enum key key)
{
    return (struct place){place.scope, place.position, key};
}
