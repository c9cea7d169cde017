// Finds the period of frames from a marker: 16 bits that come once in each, always at one place.
#pragma once

#include <stdbool.h>

#include "dsp/scan/bit_list.h"

enum {
    MARKER_BITS = MIN_SYNC_BITS,
    MARKER_VALUES = 1 << MARKER_BITS,
    NO_WINDOW = MARKER_VALUES,
};

struct window_record {
    uint32_t latest, period; // in bits; 0 for none
    uint32_t hits, repeats;  // all, and those that come a period after another
};

struct cadence {
    // The MARKER_BITS that end at each bit, or NO_WINDOW, and what is known of each such value.
    uint32_t windows[BIT_LIST_CAPACITY];
    struct window_record records[MARKER_VALUES + 1];
    size_t bit_count;
};

struct marker {
    uint32_t value;
    size_t period_bits;
    double coverage; // the share of all periods that begin and end with it; 0 if it is no marker
};

void cadence_measure(struct cadence *cadence, const struct bit_list *data);

// Of a value that there is reason to expect.
struct marker cadence_marker(const struct cadence *cadence, uint32_t value);

// Of all values, which takes more evidence.
struct marker cadence_best_marker(const struct cadence *cadence, size_t least_period_bits);
