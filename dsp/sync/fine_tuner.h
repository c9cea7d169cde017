// One pass that refines each cell's carrier and modulation index from the residual's phase steps.
// Like the clock, it fits spans from long to short, and a shorter one has to be clearly better.
#pragma once

#include "dsp/sync/residual.h"
#include "dsp/sync/running_sums.h"

struct fine_tuner {
    struct running_sums sums; // one row for each cell measured or passed over
    int64_t tuned_cells;
};

// Gives the next cell's part in the fit; `residual` is NULL for a cell that was passed over.
// The two cells after it must be there.
void fine_tuner_add(struct fine_tuner *tuner, const struct timed_cells *cells,
                    const struct residual *residual);

// Retunes the next cell, or returns false if more cells have to be added first.
bool fine_tuner_step(struct fine_tuner *tuner, struct timed_cells *cells);
