// What a source reports about its stream, for the status and the hints.
#pragma once

#include <stdint.h>

#include "daemon/base/field.h"

// An rx_rate tag within this share of input.sample_rate is the same rate, rounded. One that is
// further off may be from before a resampler.
#define UNRESAMPLED_RATE_ERROR 0.02

enum {
    MAX_STRAY_KEY_LETTERS = 64
};

struct stream_counts {
    uint64_t lost_in_transit_samples; // by the index in the tag header
    uint64_t lost_in_radio_samples;   // by rx_time
    uint64_t non_finite_samples;
    uint64_t rejected_messages;
    uint64_t disconnects;
    uint64_t restarts; // where the stream began again after a gap of unknown length
};

// What the present sender has shown of itself, from which hints are made.
struct stream_clues {
    bool has_tag_headers;  // whether or not they are taken for such
    const char *rejection; // why the latest message was rejected; NULL if none was
    struct optional_number radio_rate_hz;
    struct optional_number radio_frequency_hz; // by its first tag; a later one is a retuning
    char stray_key[MAX_STRAY_KEY_LETTERS + 1]; // a topic that input.topic lacks, or empty
};

struct stream_report {
    struct stream_counts counts;
    struct stream_clues clues;
    struct optional_number center_frequency_hz; // of the latest samples
    bool is_unreachable;                        // the socket has been trying to connect for a while
};
