// The filtered samples, held until the clock is known, and what has been learnt about each cell.
#pragma once

#include "dsp/rules/nominal_cells.h"
#include "dsp/sync/model.h"

struct history {
    struct sample_ring samples;
    struct nominal_cells cells;
    int64_t cell_count;
};

// Where a cell begins in the ring of samples.
static inline size_t history_column(int64_t cell)
{
    return (uint64_t)cell * CELL_BITS % SAMPLE_RING_BITS;
}

void history_append(struct history *history, const struct kernels *kernels,
                    const struct cell_samples *cell, float steering_bit_rates);

// Reads a cell `delay_samples` late; the cell after it must be there.
void history_read(const struct history *history, const struct kernels *kernels, int64_t cell,
                  float delay_samples, struct cell_samples *samples);
