// Finds where in a wide band the signal is, to about a tenth of a bit rate: the best path through
// the spectrum's scores, decided some steps late.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    BAND_LAG_STEPS = 8
};

enum band_move {
    BAND_STAYED,
    BAND_ROSE,
    BAND_FELL,
    BAND_JUMPED, // from the step before's leader
};

// What is kept for each carrier. The steps lie in rings.
struct band_carrier {
    float merit; // of the best path to it
    float scores[BAND_LAG_STEPS];
    uint8_t moves[BAND_LAG_STEPS];
};

struct band_choice {
    size_t carrier;
    float score;
};

// All zeros, here and in the carriers, is a cold start.
struct band_search {
    uint64_t steps;
    size_t leaders[BAND_LAG_STEPS];
    struct band_choice decided; // the last step's own, whatever was returned for it
};

void band_search_extend(struct band_search *search, struct band_carrier *carriers, size_t count,
                        const float *scores);

// The carrier BAND_LAG_STEPS - 1 steps before the newest. Call it once for each step, from the
// BAND_LAG_STEPS-th on.
size_t band_search_decide(struct band_search *search, const struct band_carrier *carriers);
