// Keeps the paths through a wide band's scores, a step at a time.
#pragma once

#include "dsp/frontend/afc_core.h"

// What is kept for each carrier. The steps lie in rings.
struct band_carrier {
    float metric; // of the best path to it
    float scores[AFC_LAG_STEPS];
    uint8_t moves[AFC_LAG_STEPS];
};

// All zeros, here and in the carriers, is a cold start.
struct band_search {
    uint64_t steps;
    int leaders[AFC_LAG_STEPS];
    struct afc_path_point decided; // the last step's own, whatever was returned for it
};

void band_search_extend(struct band_search *search, struct band_carrier *carriers, int count,
                        const float *scores);

// The carrier AFC_LAG_STEPS - 1 steps before the newest. Call it once for each step, from the
// AFC_LAG_STEPS-th on.
int band_search_decide(struct band_search *search, const struct band_carrier *carriers);
