// The filtered samples, held until the clock is known, and what has been learnt about each cell.
#pragma once

#include "dsp/pcmfm/model.h"
#include "dsp/pcmfm/nominal_segments.h"

enum {
    STRIP_TRACK_CELLS = 32 // how far the filter's strip slides before it is moved back
};

// All zeros is empty.
struct history {
    _Alignas(CACHE_LINE_BYTES) float strip_track[sizeof(struct sample_strip) / sizeof(float) +
                                                 (size_t)STRIP_TRACK_CELLS * CELL_BITS];
    struct sample_ring samples;
    struct nominal_cells cells;
    int64_t cell_count;
    uint64_t cells_written;    // one more, from the first on
    float unfiltered_steering; // of that one
};

// Where a cell begins in the ring of samples.
static inline size_t history_column(int64_t cell)
{
    return (uint64_t)cell * CELL_BITS % SAMPLE_RING_BITS;
}

// Takes a cell into the channel filter, which adds the one before it to the history.
void history_write(struct history *history, const struct kernels *kernels,
                   const struct filter_taps *taps, const struct cell_samples *cell,
                   float steering_bit_rates);

// Fills in a cell's autocorrelation, which only the search needs. The next cell must be there.
void history_autocorrelate(struct history *history, const struct kernels *kernels, int64_t cell);

// Reads a cell `delay_samples` late; the cell after it must be there.
void history_read(const struct history *history, const struct kernels *kernels, int64_t cell,
                  float delay_samples, struct cell_samples *samples);
