// The one table of configuration keys. The file, --set, --check and the manual all come from it.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "daemon/common/field.h"
#include "dsp/error.h"

#define MIN_SAMPLE_RATE_HZ 2.5e3
#define MAX_SAMPLE_RATE_HZ 10e9
#define MIN_BIT_RATE_HZ    1e3
#define MAX_BIT_RATE_HZ    100e6

// The keys of a group stand together.
enum key {
    KEY_INPUT_ENDPOINT,
    KEY_INPUT_SOCKET,
    KEY_INPUT_BIND,
    KEY_INPUT_FORMAT,
    KEY_INPUT_SAMPLE_RATE,
    KEY_INPUT_CENTER_FREQUENCY,
    KEY_INPUT_SWAP_IQ,
    KEY_INPUT_BUFFER_MS,
    KEY_SIGNAL_BIT_RATE,
    KEY_SIGNAL_FREQUENCY_OFFSET,
    KEY_SIGNAL_FREQUENCY,
    KEY_SIGNAL_SEARCH_RANGE,
    KEY_SIGNAL_MOD_INDEX,
    KEY_SIGNAL_PREMOD,
    KEY_RESAMPLER_KIND,
    KEY_DETECTOR_KIND,
    KEY_DETECTOR_WINDOW,
    KEY_DETECTOR_BACKEND,
    KEY_DETECTOR_DEVICE,
    KEY_DETECTOR_SIMD,
    KEY_OUTPUT_ENDPOINT,
    KEY_OUTPUT_FORMAT,
    KEY_STATUS_ENDPOINT,
    KEY_COUNT,
};

#define FIRST_CHANNEL_KEY   KEY_SIGNAL_BIT_RATE
#define END_OF_CHANNEL_KEYS KEY_STATUS_ENDPOINT

// Each is named GROUP.MEMBER. A channel's are fields of struct channel_config, and the others of
// struct settings.
extern const struct field KEYS[KEY_COUNT + 1];

extern const struct choice IQ_FORMAT_CHOICES[];
extern const struct choice PREMOD_CHOICES[];
extern const struct choice BACKEND_CHOICES[];

// The error for an unknown name suggests the nearest known one.
bool key_find(const char *name, enum key *key, struct error *error);

bool key_is_in_group(enum key key, const char *group);
bool key_is_of_channel(enum key key);

// As a Markdown table.
void keys_print_reference(FILE *file);
