// The carriers and modulation indices that the coarse search tries.
#pragma once

#include "dsp/pcmfm/references.h"
#include "dsp/pcmfm/runs_core.h"

// From about 11 dB. Below it, one bit in a run may well be an error.
#define SCORE_WITHOUT_ERRORS 0.93f
// Too small to outweigh any data. It makes a run that has none go to the likeliest tuning.
#define RUN_COST_PER_BIT_RATE_OFF 1e-5f

enum {
    GRID_MAX_INDICES = 7,
    GRID_MAX_POINTS = 13 * GRID_MAX_INDICES, // a low index has up to 21 carriers, but is alone
    GRID_MAX_NEIGHBOURS = 4,
    GRID_CLOCK_PHASES = 3, // a segment's score at a point is that of the best of these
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
    struct signal_params signal;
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

// What a segment is at the point where it scores best.
struct best_fit {
    float score;
    bool is_run;
    float tone_cycles_per_bit; // of a run
};

// `ones` is how many of its bits MSD takes for ones there. The autocorrelation gives a run's tone
// exactly, but only to within whole cycles a bit.
PORTABLE struct best_fit grid_best_fit(struct signal_params point, float score, int ones,
                                       complex_float autocorrelation)
{
    if (minority_bits(ones, SEGMENT_BITS) > (score < SCORE_WITHOUT_ERRORS ? 1 : 0))
        return (struct best_fit){score, false, 0};
    const float roughly = tone_cycles_per_bit(point, ones > HALF_SEGMENT_BITS ? 1 : -1);
    const float cycles = cargf(autocorrelation) / (2 * PI_F);
    return (struct best_fit){score, true, cycles + rintf(roughly - cycles)};
}

// A run fits every point that has a tone near it. They all score alike, since even the slightest
// preference would add up over a long run, and outweigh the data.
PORTABLE float grid_levelled_score(struct signal_params point, float score, struct best_fit best)
{
    if (!best.is_run)
        return score;
    return (has_tone_near(point, best.tone_cycles_per_bit) ? best.score : score) -
           RUN_COST_PER_BIT_RATE_OFF * fabsf(point.carrier_cycles_per_bit);
}
