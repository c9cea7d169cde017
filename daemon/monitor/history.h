// The last minutes of each channel's Eb/N0 and lock, a point for each second.
#pragma once

#include <jansson.h>

#include "daemon/pipeline/status.h"

enum {
    HISTORY_SECONDS = 300
};

// All zeros is a second without bits.
struct history_point {
    bool has_bits, has_ebn0;
    uint8_t locked_percent; // 0 only if no bit was in lock, and 100 only if all were
    float lowest_ebn0_db;
};

struct history_track {
    char name[MAX_NAME_LETTERS + 1];
    bool has_counts;
    uint64_t bits, locked_bits;                       // when this second began
    struct history_point points[HISTORY_SECONDS + 1]; // a ring, with the second that is not over
};

// Starts zeroed.
struct history {
    uint64_t second; // of the daemon's life
    size_t count;
    struct history_track tracks[MAX_CHANNELS];
};

// Before the first status of new settings. Each channel keeps the past of the one that had its
// name.
void history_rearrange(struct history *history, const struct settings *settings);

void history_observe(struct history *history, const struct status *status);

// The whole seconds from that one on, as far as they are kept.
json_t *history_to_object(const struct history *history, uint64_t first_second);
