// The filtered samples, held until the clock is known, and what has been learnt about each cell.
// Cells here are cut at the nominal bit rate and pay no heed to where bits begin.
#pragma once

#include "dsp/sync/model.h"

struct nominal_cell {
    float power;
    float steering_bit_rates;
    struct tuning tuning; // coarse
    enum link_activity activity;
};

struct history {
    struct sample_ring samples;
    struct nominal_cell cells[SAMPLE_RING_BITS / CELL_BITS];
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

// The cell, or a much stronger one beside it, whose first or last bits it may hold.
const struct nominal_cell *history_dominant(const struct history *history, int64_t cell);

// Scales the cell to unit power, or less beside a much stronger one.
float history_gain(const struct history *history, int64_t cell);
