// The carriers and modulation indices that the coarse search tries, and a cell's score at each.
#pragma once

#include "dsp/sync/channel_filter.h"
#include "dsp/sync/history.h"

enum {
    GRID_MAX_INDICES = 7,
    GRID_MAX_POINTS = 13 * GRID_MAX_INDICES, // a low index has up to 21 carriers, but is alone
    GRID_MAX_NEIGHBOURS = 4,
    GRID_EVERYWHERE = -1,
};

struct grid_point {
    struct references references;
    bool correlates_as_previous; // the two points' references differ only in their turns
    struct tuning tuning;
    float handicap; // mostly its score on noise, since the filter's shape favours some points
    int neighbour_count;
    uint8_t neighbours[GRID_MAX_NEIGHBOURS];
};

struct tuning_grid {
    int point_count;
    float best_score_on_noise;
    struct grid_point points[GRID_MAX_POINTS];
};

// `scratch` is overwritten.
void tuning_grid_design(struct tuning_grid *grid, const struct sync_settings *settings,
                        struct signal_model *model, const struct filter_taps *filter,
                        struct history *scratch);

// Scores a cell from 0 to 1, whatever its clock phase, and returns the best score. Given a point
// to look `around`, it measures that one and its neighbours, and takes the others to be worse.
float tuning_grid_score(const struct tuning_grid *grid, struct signal_model *model,
                        const struct history *history, int64_t cell, int around, float *scores);

// How much better a cell scores at one point than at its rival.
float tuning_grid_prefer(const struct tuning_grid *grid, struct signal_model *model,
                         const struct history *history, int64_t cell, int point, int rival);

// The same point, or neighbours.
bool tuning_grid_are_near(const struct tuning_grid *grid, int point, int other);
