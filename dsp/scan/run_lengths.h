// Finds a symbol's length from those of the runs, which are its multiples. Unlike a line in a
// spectrum, that cannot be a harmonic, and it needs no clock that lasts from one burst to the next.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    RUN_LIST_CAPACITY = 4096
};

// A stay on one tone.
struct run {
    float start, length;
    bool is_high;
};

struct run_list {
    size_t count;
    struct run all[RUN_LIST_CAPACITY];
};

// All zeros if no length fits.
struct run_grid {
    float symbol_length;
    float fit; // 1 if each run is a whole number of symbols, and 0 by chance
};

// `resolution` is the length of the filter through which the runs were seen.
struct run_grid run_lengths_find_grid(const struct run_list *runs, float resolution,
                                      float longest_symbol);
