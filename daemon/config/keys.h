// The one table of configuration keys. The file, --set, --check and the manual all come from it.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "daemon/base/field.h"
#include "daemon/source/settings.h"
#include "dsp/base/error.h"

#define MIN_BIT_RATE_HZ 1e3
#define MAX_BIT_RATE_HZ 100e6

// The keys of a group are consecutive, and are listed and printed in this order.
enum key {
    KEY_INPUT_ENDPOINT,
    KEY_INPUT_SOCKET,
    KEY_INPUT_BIND,
    KEY_INPUT_TOPIC,
    KEY_INPUT_FRAMING,
    KEY_INPUT_FORMAT,
    KEY_INPUT_SAMPLE_RATE,
    KEY_INPUT_CENTER_FREQUENCY,
    KEY_INPUT_SWAP_IQ,
    KEY_INPUT_START_TIME,
    KEY_INPUT_BUFFER_MS,
    KEY_INPUT_RECORD,
    KEY_INPUT_SECRET_KEY,
    KEY_INPUT_PEER_KEYS,
    KEY_SIGNAL_BIT_RATE,
    KEY_SIGNAL_FREQUENCY_OFFSET,
    KEY_SIGNAL_FREQUENCY,
    KEY_SIGNAL_SEARCH_RANGE,
    KEY_SIGNAL_MOD_INDEX,
    KEY_SIGNAL_PREMOD,
    KEY_SIGNAL_REMOVE_DC,
    KEY_RESAMPLER_KIND,
    KEY_EQUALIZER_ENABLED,
    KEY_DETECTOR_KIND,
    KEY_DETECTOR_WINDOW,
    KEY_DETECTOR_BACKEND,
    KEY_DETECTOR_DEVICE,
    KEY_DETECTOR_SIMD,
    KEY_PCM_CODE,
    KEY_PCM_INVERT,
    KEY_PCM_SYNC_PATTERN,
    KEY_PCM_SYNC_BITS,
    KEY_PCM_FRAME_BITS,
    KEY_PCM_WORD_BITS,
    KEY_PCM_SEARCH_ERRORS,
    KEY_PCM_LOCK_ERRORS,
    KEY_PCM_CHECK_FRAMES,
    KEY_PCM_FLYWHEEL_FRAMES,
    KEY_PCM_SLIP_BITS,
    KEY_PCM_BERT,
    KEY_OUTPUT_ENDPOINT,
    KEY_OUTPUT_FILE,
    KEY_OUTPUT_FORMAT,
    KEY_OUTPUT_HEADER,
    KEY_OUTPUT_DQE_BITS,
    KEY_OUTPUT_ROLLOVER_S,
    KEY_OUTPUT_SECRET_KEY, // these two stay last, since outputs_match stops here
    KEY_OUTPUT_PEER_KEYS,
    KEY_STATUS_ENDPOINT,
    KEY_STATUS_SECRET_KEY,
    KEY_STATUS_PEER_KEYS,
    KEY_MONITOR_LISTEN,
    KEY_MONITOR_HOSTS,
    KEY_COUNT,
};

// A channel's keys run from FIRST_CHANNEL_KEY up to END_OF_CHANNEL_KEYS, and end with its outputs'.
#define FIRST_CHANNEL_KEY   KEY_SIGNAL_BIT_RATE
#define FIRST_OUTPUT_KEY    KEY_OUTPUT_ENDPOINT
#define END_OF_CHANNEL_KEYS KEY_STATUS_ENDPOINT

// Each is named GROUP.MEMBER. Its offset is into struct output_config for an output's key, into
// struct channel_config for a channel's other keys, and into struct settings for the rest.
extern const struct field KEYS[KEY_COUNT + 1];

extern const struct choice IQ_FORMAT_CHOICES[];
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
