// Follows the fitted clock through the history, and cuts cells on the bits' true boundaries.
// This is where bits are counted: each one is cut once, locked or not.
#pragma once

#include "dsp/sync/clock_fit.h"
#include "dsp/sync/timed_cells.h"

// Everything is relative to the newest tick taken, so precision does not wear off with time.
struct retimer {
    struct flywheel flywheel;
    struct clock_line lines[CLOCK_HOP_TICKS];
    int64_t ticks_taken;
    struct clock_line line; // the newest tick's
    double bits_in_hand;    // sent by that tick's end, less those already cut
    int bits_filled;        // in the cell being made
    float line_sum, line_variance;
};

// Takes a tick or cuts half a cell, or returns false if it needs more ticks.
bool retimer_step(struct retimer *retimer, const struct kernels *kernels,
                  struct clock_fitter *fitter, const struct clock_ticks *ticks,
                  const struct history *history, struct timed_cells *cells);
