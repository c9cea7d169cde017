// Sums of a few figures over any recent range of segments, each in constant time.
#pragma once

#include "dsp/pcmfm/timed_segments.h"

enum {
    SUM_COLUMNS = 13,
    // The totals start again from 0 with each lap; left to grow, they would swamp the differences.
    // No range may reach further back than a lap.
    SUM_LAP_SEGMENTS = 1024,
};

struct sums {
    double of[SUM_COLUMNS];
};

struct running_sums {
    // The totals up to each segment, without it, from the start of the lap that the one before is
    // in.
    RING(struct sums, before, SUM_LAP_SEGMENTS);
};

// Segments are added in turn.
PORTABLE void running_sums_add(struct running_sums *running, int64_t index,
                               const struct sums *segment)
{
    const struct sums nothing = {{0}};
    const struct sums total =
        index % SUM_LAP_SEGMENTS == 0 ? nothing : RING_AT(running->before, index);
    for (int column = 0; column < SUM_COLUMNS; column++)
        RING_AT(running->before, index + 1).of[column] = total.of[column] + segment->of[column];
}

PORTABLE struct sums running_sums_over(const struct running_sums *running,
                                       struct segment_range range)
{
    struct sums sums;
    for (int column = 0; column < SUM_COLUMNS; column++)
        sums.of[column] = RING_AT(running->before, range.end).of[column] -
                          RING_AT(running->before, range.first).of[column];
    const int64_t last_lap = (range.end - 1) & -(int64_t)SUM_LAP_SEGMENTS;
    if (range.first <= last_lap)
        for (int column = 0; column < SUM_COLUMNS; column++)
            sums.of[column] += RING_AT(running->before, last_lap).of[column];
    return sums;
}
