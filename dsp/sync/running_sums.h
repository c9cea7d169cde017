// Sums of a few figures over any recent range of cells, each in constant time.
#pragma once

#include "dsp/sync/timed_cells.h"

enum {
    SUM_COLUMNS = 8,
    SUM_ROWS = 1024, // no range may reach further back than this
};

struct sums {
    double of[SUM_COLUMNS];
};

struct running_sums {
    struct sums before[SUM_ROWS]; // the totals of all earlier cells
    int64_t count;
};

void running_sums_append(struct running_sums *running, const struct sums *cell);

static inline struct sums running_sums_over(const struct running_sums *running,
                                            struct cell_range range)
{
    struct sums sums;
    for (int column = 0; column < SUM_COLUMNS; column++)
        sums.of[column] = RING_AT(running->before, range.end).of[column] -
                          RING_AT(running->before, range.first).of[column];
    return sums;
}
