// Chooses how many bits the detector may add up for each cell, from how far the phase wanders.
#pragma once

#include "dsp/sync/residual.h"
#include "dsp/sync/running_sums.h"

struct planner {
    struct running_sums sums;
    int bits_dropped; // from MSD's usual window, for the last cell planned
};

// Gives the next cell's evidence; `residual` is NULL for a cell that was passed over.
void planner_add(struct planner *planner, const struct timed_cells *cells,
                 const struct residual *residual);

// Cells are planned in turn, each once the LOOK_AHEAD_CELLS after it have been added.
// `noise_width` is the channel filter's noise bandwidth, in bit rates.
struct cell_plan planner_plan(struct planner *planner, const struct timed_cells *cells,
                              int64_t index, struct detection detection, float noise_width);

// The window that suits the signal lately, whatever the user has chosen.
static inline int planner_window_bits(const struct planner *planner)
{
    return USUAL_WINDOW_BITS - planner->bits_dropped;
}
