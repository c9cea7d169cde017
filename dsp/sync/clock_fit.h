// Fits the bit clock's phase and rate to the ticks, over spans from long to short. A longer span's
// line stands unless a shorter one's is clearly better, so a weak, steady signal gets a long memory
// and a burst gets a line of its own.
#pragma once

#include "dsp/sync/clock_ticks.h"

enum {
    CLOCK_HOP_TICKS = 32
};

// The longest span's last good line. It runs on by itself for as long as no clock is heard, which
// keeps the count of bits through a fade. All zeros is the nominal rate.
struct flywheel {
    struct clock_line line; // at the next hop
    float strength;         // that it was fitted with
};

// Tables and scratch space; it remembers nothing from call to call.
struct clock_fitter;

struct clock_fitter *clock_fitter_create(const struct kernels *kernels, struct error *error);
void clock_fitter_destroy(struct clock_fitter *fitter);

// Gives the lines of a hop of ticks, or returns false if it needs more ticks beyond them.
bool clock_fitter_run(struct clock_fitter *fitter, const struct clock_ticks *ticks,
                      int64_t first_tick, struct flywheel *flywheel,
                      struct clock_line lines[CLOCK_HOP_TICKS]);
