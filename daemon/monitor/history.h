// The last minutes of each channel's Eb/N0 and lock, a point for each second.
#pragma once

#include <jansson.h>

#include "daemon/pipeline/status.h"

enum {
    HISTORY_SECONDS = 300
};

// A zeroed point is a second without bits.
struct history_point {
    bool has_bits, has_ebn0;
    uint8_t locked_percent; // 0 only if no bit was in lock, and 100 only if all were
    float lowest_ebn0_db;
};

struct history_track {
    char name[MAX_NAME_LETTERS + 1];
    bool has_counts;
    uint64_t bits, locked_bits;                       // when this second began
    struct history_point points[HISTORY_SECONDS + 1]; // a ring; the extra one is the current second
};

// Starts zeroed.
struct history {
    uint64_t second; // the current one, counted from the daemon's start
    size_t count;
    struct history_track tracks[MAX_CHANNELS];
};

// Call it before the first status of new settings. Each channel keeps the history of the earlier
// one with its name.
void history_rearrange(struct history *history, const struct settings *settings);

void history_observe(struct history *history, const struct status *status);

// The completed seconds from `first_second` on, as far as they are kept.
json_t *history_to_object(const struct history *history, uint64_t first_second);
