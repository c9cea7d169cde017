// Measures the bit clock's phase once in every half cell: a tick.
#pragma once

#include "dsp/sync/history.h"

enum {
    TICK_BITS = HALF_CELL_BITS
};

// The variance of a tick's `line` on noise alone, measured.
#define TICK_NOISE_VARIANCE 2.2e-3f

struct tick {
    float complex line; // times `worth`; its angle is -2 pi times the bits' delay, in bits
    float strength;     // the magnitude of that
    float worth;        // 0 if not measured, 1 for a noisy tick, more for a clean one
    float power;
    enum link_activity activity;
    uint32_t measured_so_far; // wraps, but only differences are used
};

struct clock_ticks {
    struct tick ring[2048];
    int64_t count;
};

// Adds the ticks of the next cell, whose coarse tuning must have been decided.
void clock_ticks_measure(struct clock_ticks *ticks, struct signal_model *model,
                         const struct history *history);
