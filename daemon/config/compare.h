// Compares two validated settings, to find what can keep running over a reload.
#pragma once

#include "daemon/config/settings.h"

// The position of the input of `others` that has the same name; or their count, if there is none.
size_t settings_find_same_input(const struct settings *others, const struct input_entry *input);

// The channel of `others` that makes the same bits under the same name, whatever its outputs; or
// NULL.
const struct channel_config *settings_find_same_channel(const struct settings *others,
                                                        const struct settings *settings,
                                                        const struct channel_config *channel);

// Whether they make the same messages for the same destination. CURVE keys do not count.
bool outputs_match(const struct output_config *first, const struct output_config *second);

// Whether the input takes the same messages and reads them alike. Its address does not count.
bool inputs_read_alike(const struct input_config *first, const struct input_config *second);

// Whether the recording of the input can go on in the same files.
bool inputs_record_alike(const struct input_config *first, const struct input_config *second);
