// Compares settings key by key, through the table of keys.
#include "daemon/config/compare.h"

#include <string.h>

#include "dsp/base/numbers.h"

static bool keys_match(const enum key *keys, size_t count, const void *first, const void *second)
{
    for (size_t index = 0; index < count; index++)
        if (!field_matches(&KEYS[keys[index]], first, second))
            return false;
    return true;
}

static bool channels_match(const struct channel_config *first, const struct channel_config *second)
{
    // signal.frequency counts only through the offset that was derived from it.
    for (enum key key = FIRST_CHANNEL_KEY; key < FIRST_OUTPUT_KEY; key++)
        if (key != KEY_SIGNAL_FREQUENCY && !field_matches(&KEYS[key], first, second))
            return false;
    return strcmp(first->name, second->name) == 0;
}

size_t settings_find_same_input(const struct settings *others, const struct input_entry *input)
{
    size_t index = 0;
    while (index < others->input_count && strcmp(others->inputs[index].name, input->name) != 0)
        index++;
    return index;
}

static bool inputs_match(const struct settings *settings, const struct channel_config *channel,
                         const struct settings *others, const struct channel_config *other)
{
    static const enum key keys[] = {KEY_INPUT_FORMAT, KEY_INPUT_SAMPLE_RATE, KEY_INPUT_SWAP_IQ};
    bool match = channel->input_count == other->input_count;
    for (size_t slot = 0; match && slot < channel->input_count; slot++) {
        const struct input_entry *own = &settings->inputs[channel->inputs[slot]];
        const struct input_entry *theirs = &others->inputs[other->inputs[slot]];
        match = strcmp(own->name, theirs->name) == 0 &&
                keys_match(keys, COUNT_OF(keys), &own->config, &theirs->config);
    }
    return match;
}

const struct channel_config *settings_find_same_channel(const struct settings *others,
                                                        const struct settings *settings,
                                                        const struct channel_config *channel)
{
    for (const struct channel_config *other = others->channels;
         other < others->channels + others->channel_count; other++)
        if (channels_match(channel, other))
            return inputs_match(settings, channel, others, other) ? other : NULL;
    return NULL;
}

bool outputs_match(const struct output_config *first, const struct output_config *second)
{
    for (enum key key = FIRST_OUTPUT_KEY; key < KEY_OUTPUT_SECRET_KEY; key++)
        if (!field_matches(&KEYS[key], first, second))
            return false;
    return true;
}

bool inputs_read_alike(const struct input_config *first, const struct input_config *second)
{
    static const enum key keys[] = {KEY_INPUT_SOCKET, KEY_INPUT_TOPIC, KEY_INPUT_FRAMING,
                                    KEY_INPUT_FORMAT, KEY_INPUT_SAMPLE_RATE};
    return keys_match(keys, COUNT_OF(keys), first, second);
}

bool inputs_record_alike(const struct input_config *first, const struct input_config *second)
{
    static const enum key keys[] = {KEY_INPUT_RECORD, KEY_INPUT_FORMAT, KEY_INPUT_SAMPLE_RATE,
                                    KEY_INPUT_CENTER_FREQUENCY};
    return keys_match(keys, COUNT_OF(keys), first, second);
}
