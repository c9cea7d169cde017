// First guesses of an unknown FSK signal's symbol rate and tones, for the receiver to try.
#pragma once

#include "dsp/scan/baseband.h"

enum {
    MAX_CLOCK_LINES = 3
};

struct clock_line {
    double cycles;  // for each of the excerpt's samples
    float strength; // its power over that of its surroundings
};

struct clock_lines {
    size_t count;
    struct clock_line lines[MAX_CLOCK_LINES]; // the strongest first
};

// Guesses the symbol rate, with no knowledge of the carrier or the modulation index.
bool clock_lines_find(const struct baseband *baseband, const struct frontend_kernels *kernels,
                      struct clock_lines *found, struct error *error);

// In cycles for each of the excerpt's samples. Tones less than a symbol rate apart are not
// resolved, and come out about that far apart.
struct tone_pair {
    double middle_cycles, spacing_cycles;
};

// Guesses the two frequencies between which the signal is keyed, given its symbol rate.
bool tone_pair_find(const struct baseband *baseband, double symbol_cycles,
                    const struct frontend_kernels *kernels, struct tone_pair *pair,
                    struct error *error);
