// The configuration's keys, which are listed in key_table.h.
#pragma once

#include <stdio.h>

#include "daemon/base/field.h"
#include "daemon/source/settings.h"

#define MIN_BIT_RATE_HZ 50.0
#define MAX_BIT_RATE_HZ 100e6
// Between streams of bits, and between antennas, whose samples take 14 times the memory.
#define MAX_DELAY_BITS         16777216
#define MAX_ANTENNA_DELAY_BITS 1048576

enum key {
#define KEY(constant, ...) constant,
#include "daemon/config/key_table.h"
#undef KEY
    KEY_COUNT,
};

// An input's keys come first.
#define INPUT_KEY_COUNT FIRST_CHANNEL_KEY
// A channel's keys run from FIRST_CHANNEL_KEY up to END_OF_CHANNEL_KEYS, and end with its outputs'.
#define FIRST_CHANNEL_KEY   KEY_SIGNAL_BIT_RATE
#define FIRST_OUTPUT_KEY    KEY_OUTPUT_ENDPOINT
#define END_OF_CHANNEL_KEYS KEY_STATUS_ENDPOINT
#define OUTPUT_KEY_COUNT    (END_OF_CHANNEL_KEYS - FIRST_OUTPUT_KEY)

// Each is named GROUP.MEMBER. Its offset is into struct input_config for an input's key, into
// struct output_config for an output's, into struct channel_config for a channel's other keys, and
// into struct settings for the rest.
extern const struct field KEYS[KEY_COUNT];

extern const struct choice IQ_FORMAT_CHOICES[];
extern const struct choice BIT_FORMAT_CHOICES[];
extern const struct choice INPUT_FORMAT_CHOICES[]; // both of those
extern const struct choice PREMOD_CHOICES[];
extern const struct choice BACKEND_CHOICES[];
extern const struct choice CODE_CHOICES[];
extern const struct choice OUTPUT_CHOICES[];

#define PN_CHOICES                                                                                 \
    {"pn9", PATTERN_PN9}, {"pn11", PATTERN_PN11}, {"pn15", PATTERN_PN15}, {"pn20", PATTERN_PN20},  \
        {"pn23", PATTERN_PN23},                                                                    \
    {                                                                                              \
        "pn31", PATTERN_PN31                                                                       \
    }

// The error for an unknown name suggests the nearest known one.
bool key_find(const char *name, enum key *key, struct error *error);

bool key_is_in_group(enum key key, const char *group);

static inline bool key_is_of_input(enum key key)
{
    return key < INPUT_KEY_COUNT;
}

static inline bool key_is_of_channel(enum key key)
{
    return key >= FIRST_CHANNEL_KEY && key < END_OF_CHANNEL_KEYS;
}

static inline bool key_is_of_output(enum key key)
{
    return key >= FIRST_OUTPUT_KEY && key < END_OF_CHANNEL_KEYS;
}

// Prints all keys as the Markdown table that the manual shows.
void keys_print_reference(FILE *file);
