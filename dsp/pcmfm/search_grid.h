// Lays out the tuning grid, and scores segments on it.
#pragma once

#include "dsp/frontend/channel_filter.h"
#include "dsp/pcmfm/history.h"
#include "dsp/pcmfm/search_grid_core.h"

enum {
    GRID_EVERYWHERE = -1
};

// `scratch` is overwritten.
void tuning_grid_design(struct tuning_grid *grid, const struct waveform_settings *settings,
                        struct signal_model *model, const struct filter_taps *filter,
                        struct history *scratch);

// Scores a segment from 0 to 1, whatever its clock phase. Given a point to look `around`, it
// measures that one and its neighbours, and takes the others to be worse.
struct best_fit tuning_grid_score(const struct tuning_grid *grid, struct signal_model *model,
                                  const struct history *history, int64_t segment, int around,
                                  float *scores);

// The same at one point.
struct best_fit tuning_grid_score_one(const struct tuning_grid *grid, struct signal_model *model,
                                      const struct history *history, int64_t segment, int point);
