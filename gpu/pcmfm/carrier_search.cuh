// The stage that gives each segment a coarse carrier and modulation index.
#pragma once

#include "gpu/pcmfm/history.cuh"

#include "dsp/pcmfm/carrier_search_core.h"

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
    filtered_history history; // the results go into its nominal segments
    device_ring<grid_scores> scores;
    device_ring<grid_step> steps;
    device_ring<grid_paths> chunk_states;
    range scored, decided; // groups

    void advance(const history_stage &from);
    void lay_out(arena &arena);
    void queue(stream_queue &queue) const;
};
