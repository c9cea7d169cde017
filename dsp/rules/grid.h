// The carriers and modulation indices that the coarse search tries.
#pragma once

#include "dsp/numbers.h"
#include "dsp/waveform.h"

// In bit rates: how far off a tone can be when carrier and index both lie between the grid's.
#define NEAR_A_TONE 0.1f

enum {
    GRID_MAX_INDICES = 7,
    GRID_MAX_POINTS = 13 * GRID_MAX_INDICES, // a low index has up to 21 carriers, but is alone
    GRID_MAX_NEIGHBOURS = 4,
    GRID_CLOCK_PHASES = 3, // a cell's score at a point is that of the best of these
};

// What a path needs to know of a point.
struct grid_links {
    float handicap; // mostly its score on noise, since the filter's shape favours some points
    int neighbour_count;
    uint8_t neighbours[GRID_MAX_NEIGHBOURS];
};

struct grid_point {
    struct references references;
    bool correlates_as_previous; // the two points' references differ only in their turns
    struct tuning tuning;
    struct grid_links links;
};

struct tuning_grid {
    int point_count;
    float best_score_on_noise;
    struct grid_point points[GRID_MAX_POINTS];
};

PORTABLE float grid_delay_samples(int clock_phase)
{
    return (float)(clock_phase * SAMPLES_PER_BIT) / (float)GRID_CLOCK_PHASES;
}

// The same point, or neighbours.
PORTABLE bool grid_are_near(const struct tuning_grid *grid, int point, int other)
{
    bool near = point == other;
    for (int i = 0; i < grid->points[point].links.neighbour_count; i++)
        near |= grid->points[point].links.neighbours[i] == other;
    return near;
}

// A run of equal bits fits every point that has a tone near it. They are made to score alike, so
// that none is preferred for lying a little nearer. The run is the upper (1) or lower (-1) `tone`
// of the point where it was `found`.
PORTABLE bool grid_fits_run(struct tuning point, struct tuning found, int tone)
{
    const float run = found.carrier_cycles_per_bit + (float)tone * found.mod_index / 2;
    return fabsf(fabsf(run - point.carrier_cycles_per_bit) - point.mod_index / 2) < NEAR_A_TONE;
}
