// Says whether the receiver is locked, and at what Eb/N0.
#pragma once

#include "dsp/sync/channel_filter.h"
#include "dsp/sync/residual.h"
#include "dsp/sync/running_sums.h"

struct lock_verdict {
    bool locked;
    double signal_energy, noise_density;
    float log_odds_per_margin;
};

struct lock_judge {
    struct running_sums sums;
    int64_t judged_cells;
    int64_t first_cell; // no evidence from before this counts
    bool hears_clock, locked;
    double noise_share; // kept, because it is slow to work out
    struct tuning tuning_of_noise_share;
};

// Gives the next cell's evidence; `residual` is NULL for a cell that was passed over.
void lock_judge_add(struct lock_judge *judge, const struct timed_cells *cells,
                    const struct residual *residual);

// Judges the next cell, or returns false if more cells have to be added first.
bool lock_judge_step(struct lock_judge *judge, const struct timed_cells *cells,
                     const struct filter_taps *filter, struct lock_verdict *verdict);
