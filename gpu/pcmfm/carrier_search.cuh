// The stage that gives each segment a coarse carrier and modulation index.
#pragma once

#include "gpu/base/chunks.cuh"
#include "gpu/pcmfm/history.cuh"

#include "dsp/pcmfm/carrier_search_core.h"

// The warm-up is 16,384 bits, as long as the longest average of any other stage.
constexpr int64_t SEARCH_CHUNK_GROUPS = 128 / WARM_UP_CHUNKS;

// How well a group of segments fits each point of the grid.
struct grid_scores {
    float at[GRID_MAX_POINTS];
    struct group_weight weight;
    float power;
    bool is_run;
};

// The Viterbi search's state.
struct grid_paths {
    float metrics[GRID_MAX_POINTS];
    int best_point; // the point with the best path
    struct level_tracker level;
};

// What the traceback needs of each group.
struct grid_step {
    uint8_t came_from[GRID_MAX_POINTS];
    uint8_t best_point;
};

struct carrier_search_stage {
    const struct sync_design *design;
    const struct half_references *grid_references; // of each point
    filtered_history history;                      // the results go into its nominal segments
    device_ring<grid_scores> scores;
    device_ring<grid_step> steps;
    device_ring<grid_paths> chunk_states;
    range scored, decided; // groups

    void prepare(const search_grid &grid, device_resources &resources);

    void advance(const history_stage &from)
    {
        design = from.design;
        history = from.history;
        scored = from.segments.lagging(1).in_groups_of(SEARCH_GROUP_SEGMENTS);
        decided = scored.lagging(SEARCH_LAG_GROUPS - 1);
    }

    void lay_out(arena &arena)
    {
        const int64_t groups = scored.count() + HISTORY_SEGMENTS / SEARCH_GROUP_SEGMENTS;
        arena.take(scores, groups);
        arena.take(steps, groups);
        arena.take(chunk_states, chunks_for(groups, SEARCH_CHUNK_GROUPS));
    }

    void queue(launch_list &queue) const;
};
