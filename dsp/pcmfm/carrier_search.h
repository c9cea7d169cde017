// Finds the carrier and the modulation index roughly, by the best path through the tuning grid. It
// also watches for change, and while there is none measures little.
#pragma once

#include "dsp/pcmfm/carrier_search_core.h"
#include "dsp/pcmfm/search_grid.h"

struct search_step {
    uint8_t came_from[GRID_MAX_POINTS];
    enum link_activity activity;
};

struct coarse_search {
    int64_t next_group; // goes back when held groups are to be measured again
    int64_t decided_groups;
    float merit[GRID_MAX_POINTS]; // of the best path to each point
    int leader;
    int decided_point; // of the last group decided
    struct search_step steps[SEARCH_LAG_GROUPS];

    int unchanged_groups;
    int64_t uneasy_until; // a group
    struct level_watch level;
    float usual_score;
    float share_of_runs; // among the groups lately
    float doubt;         // about a steady leader; while there is any, no group is passed over
};

// Takes one step, or returns false if it needs more history. Decisions go into the history's
// segments.
bool coarse_search_step(struct coarse_search *search, const struct tuning_grid *grid,
                        struct signal_model *model, struct history *history);

static inline int64_t coarse_search_decided_segments(const struct coarse_search *search)
{
    return search->decided_groups * SEARCH_GROUP_SEGMENTS;
}
