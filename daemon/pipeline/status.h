// What the receiver says about itself, on the status socket and in a report.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/common/field.h"
#include "daemon/common/text.h"

enum input_state {
    INPUT_WAITING,
    INPUT_STREAMING,
    INPUT_STALLED,
};

struct input_status {
    enum input_state state;
    uint64_t samples; // the dropped ones too
    uint64_t dropped_samples;
    uint64_t disconnects;
    struct optional_number level_dbfs;
};

struct channel_status {
    const char *name;
    bool locked;
    uint64_t bits;
    uint64_t locked_bits;
    uint64_t lock_losses;
    struct optional_number ebn0_db;
    struct optional_number frequency_offset_hz;
    struct optional_number bit_rate_hz;
    struct optional_number mod_index;
    struct optional_number level_dbfs;
    struct optional_number window_bits;
};

struct status {
    const char *backend;
    double uptime_s;
    double load;
    struct optional_number latency_ms;
    struct input_status input;
    struct channel_status channel;
};

// One line of JSON, which the caller frees; NULL if memory ran out. While the input is stalled it
// gives the counts, but no lock and no estimates: those would be about a signal that has gone.
char *status_to_json(const struct status *status);

// "Eb/N0 12.9 dB, carrier ...", for a channel whose estimates are set.
struct phrase status_describe_link(const struct channel_status *channel);
