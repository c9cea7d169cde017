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

const struct channel_config *settings_find_same_channel(const struct settings *others,
                                                        const struct settings *settings,
                                                        const struct channel_config *channel)
{
    static const enum key keys[] = {KEY_INPUT_FORMAT, KEY_INPUT_SAMPLE_RATE, KEY_INPUT_SWAP_IQ};
    for (size_t index = 0; index < others->channel_count; index++)
        if (channels_match(channel, &others->channels[index]))
            return keys_match(keys, COUNT_OF(keys), settings, others) ? &others->channels[index]
                                                                      : NULL;
    return NULL;
}

bool outputs_match(const struct output_config *first, const struct output_config *second)
{
    for (enum key key = FIRST_OUTPUT_KEY; key < KEY_OUTPUT_SECRET_KEY; key++)
        if (!field_matches(&KEYS[key], first, second))
            return false;
    return true;
}

bool settings_read_input_alike(const struct settings *first, const struct settings *second)
{
    static const enum key keys[] = {KEY_INPUT_SOCKET, KEY_INPUT_TOPIC, KEY_INPUT_FRAMING,
                                    KEY_INPUT_FORMAT, KEY_INPUT_SAMPLE_RATE};
    return keys_match(keys, COUNT_OF(keys), first, second);
}

bool settings_record_alike(const struct settings *first, const struct settings *second)
{
    static const enum key keys[] = {KEY_INPUT_RECORD, KEY_INPUT_FORMAT, KEY_INPUT_SAMPLE_RATE,
                                    KEY_INPUT_CENTER_FREQUENCY};
    return keys_match(keys, COUNT_OF(keys), first, second);
}
