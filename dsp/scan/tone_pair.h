// Guesses the two frequencies between which a signal is keyed, given its symbol rate.
#pragma once

#include "dsp/scan/baseband.h"

// In cycles for each of the excerpt's samples. Tones less than a symbol rate apart are not
// resolved, and come out about that far apart.
struct tone_pair {
    double middle_cycles, spacing_cycles;
};

bool tone_pair_find(const struct baseband *baseband, double symbol_cycles,
                    const struct frontend_kernels *kernels, struct tone_pair *pair,
                    struct error *error);
