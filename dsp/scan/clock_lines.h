// Guesses a signal's symbol rate, with no knowledge of its carrier or index.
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

bool clock_lines_find(const struct baseband *baseband, const struct frontend_kernels *kernels,
                      struct clock_lines *found, struct error *error);
