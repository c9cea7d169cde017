// Measures the bit clock's phase once in every half cell, or as often as a steady link needs.
#pragma once

#include "dsp/rules/clock_line.h"
#include "dsp/sync/history.h"

enum {
    KEPT_TICKS = 2048
};

// What the fit needs to know about the work that was skipped.
struct tick_note {
    enum link_activity activity;
    uint32_t measured_so_far; // wraps, but only differences are used
};

struct clock_ticks {
    struct tick ring[KEPT_TICKS];
    struct tick_note notes[KEPT_TICKS];
    int64_t count;
    int64_t alert_until; // no tick before this is passed over
};

// Adds the ticks of the next cell, whose coarse tuning must have been decided. If they are far from
// the `known` line, given at an earlier tick, it takes back some that were passed over instead.
void clock_ticks_measure(struct clock_ticks *ticks, struct signal_model *model,
                         const struct history *history, struct clock_line known,
                         int64_t known_tick);
