// Cells cut on the recovered clock, at exactly 7 samples a bit, on their way through the last
// stages.
#pragma once

#include "dsp/sync/model.h"

enum {
    LOOK_AHEAD_CELLS = 10 // for each stage that works on these cells
};

struct timed_cell {
    _Alignas(CACHE_LINE_BYTES) struct cell_samples samples;
    double first_sample; // where its first bit begins, in the synchroniser's input
    float clock_error;   // the bit rate over the nominal one, less 1
    float power;
    enum link_activity activity;
    float steering_bit_rates; // the tunings' carriers are counted from this
    struct tuning coarse_tuning;
    struct tuning tuning;

    // Of the cell's ticks: their sum along the clock's line, and that sum's variance on noise.
    float clock_line_sum, clock_line_variance;

    // A stretch runs to a step in level or a jump of the carrier; no estimate reaches across its
    // ends.
    int64_t stretch_start;
};

struct timed_cells {
    struct timed_cell ring[64];
    int64_t count; // the cell at `count` is being filled
};

// Counts in the cell that was being filled. That settles which stretch the one before it is in.
void timed_cells_complete(struct timed_cells *cells);

// From 0 to 1: the noise just outside a burst is in the burst's stretch, but should have no say.
// The two cells after this one must be there.
float timed_cells_trust(const struct timed_cells *cells, int64_t cell);

// Cells from `first` up to, but without, `end`.
struct cell_range {
    int64_t first, end;
};

// The cells up to `back` before and `ahead` after one, as far as they are in its stretch.
struct cell_range timed_cells_around(const struct timed_cells *cells, int64_t cell, int back,
                                     int ahead);
