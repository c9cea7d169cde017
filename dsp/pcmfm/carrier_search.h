// The coarse search for carrier and modulation index, on the CPU. carrier_search_core.h explains
// the method. This also judges whether the link is changing, which all subsampling depends on.
#pragma once

#include "dsp/cpm/waveform.h"
#include "dsp/pcmfm/carrier_search_core.h"
#include "dsp/pcmfm/history.h"

enum {
    GRID_EVERYWHERE = -1
};

struct search_step {
    uint8_t came_from[GRID_MAX_POINTS];
    enum link_activity activity;
};

// All zeros is a cold start.
struct carrier_search {
    int64_t next_group; // goes back when skipped groups have to be scored after all
    int64_t decided_groups;
    float metrics[GRID_MAX_POINTS]; // of the best path to each point
    int best_point;
    int decided_point; // of the last group decided
    struct search_step steps[SEARCH_LAG_GROUPS];

    int unchanged_groups;
    int64_t tracking_from_group;
    struct level_tracker level;
    float usual_score;   // at the best point
    float score_cusum;   // of losses against that; while it is above 0, no group is skipped
    float share_of_runs; // among recent groups
};

// Lays out the grid, and measures each point's bias on seeded noise. `scratch` is overwritten.
void search_grid_design(struct search_grid *grid, const struct waveform_settings *settings,
                        struct correlator *correlator, const struct filter_taps *filter,
                        struct history *scratch);

// Scores a segment from 0 to 1 at every point, and returns the best match. Unless `around` is
// GRID_EVERYWHERE, it measures only that point and its neighbours, and gives the rest a lower
// score.
struct grid_match search_grid_score(const struct search_grid *grid, struct correlator *correlator,
                                    const struct history *history, int64_t segment, int around,
                                    float *scores);

// Takes one group, or returns false if it needs more history. It writes its decisions into the
// history's segments, `decided_groups` groups of them so far.
bool carrier_search_step(struct carrier_search *search, const struct search_grid *grid,
                         struct correlator *correlator, struct history *history);
