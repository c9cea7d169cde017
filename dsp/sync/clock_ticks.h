// Measures the bit clock's phase once in every half cell: a tick.
#pragma once

#include "dsp/sync/history.h"

enum {
    TICK_BITS = HALF_CELL_BITS
};

// The variance of a tick's `line` on noise alone: as measured, and a quarter more.
#define TICK_NOISE_VARIANCE 2.2e-3f

struct tick {
    float complex line; // times `worth`; its angle is -2 pi times the bits' delay, in bits
    float strength;     // the magnitude of that
    float worth;        // 0 if not measured or in a run, 1 for a noisy tick, more for a clean one
    float power;
    enum link_activity activity;
    uint32_t measured_so_far; // wraps, but only differences are used
};

// By a tick's middle, the transmitter has sent `lead_bits` more than the nominal rate would have,
// give or take whole bits.
struct clock_line {
    float lead_bits;
    float lead_bits_per_tick;
};

struct clock_ticks {
    struct tick ring[2048];
    int64_t count;
    int64_t alert_until; // no tick before this is passed over
};

// Adds the ticks of the next cell, whose coarse tuning must have been decided. If they are far from
// the `known` line, given at an earlier tick, it takes back some that were passed over instead.
void clock_ticks_measure(struct clock_ticks *ticks, struct signal_model *model,
                         const struct history *history, struct clock_line known,
                         int64_t known_tick);
