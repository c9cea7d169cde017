#include "dsp/sync/history.h"

_Static_assert(HISTORY_CELLS *CELL_BITS == SAMPLE_RING_BITS, "the two rings differ in length");

static void store(struct sample_ring *ring, size_t column, const struct cell_samples *cell)
{
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        memcpy(&ring->re[i][column], cell->re[i], sizeof cell->re[i]);
        memcpy(&ring->im[i][column], cell->im[i], sizeof cell->im[i]);
    }
}

void history_append(struct history *history, const struct kernels *kernels,
                    const struct cell_samples *cell, float steering_bit_rates)
{
    const size_t column = history_column(history->cell_count);
    store(&history->samples, column, cell);
    if (column == 0)
        store(&history->samples, SAMPLE_RING_BITS, cell);
    RING_AT(history->cells.ring, history->cell_count++) = (struct nominal_cell){
        .power = kernels->mean_power(cell) + POWER_FLOOR, .steering_bit_rates = steering_bit_rates};
}

void history_read(const struct history *history, const struct kernels *kernels, int64_t cell,
                  float delay_samples, struct cell_samples *samples)
{
    for (int bit = 0; bit < CELL_BITS; bit += HALF_CELL_BITS) {
        const struct ring_position from = {.whole = (cell * CELL_BITS + bit) * SAMPLES_PER_BIT,
                                           .fraction = delay_samples};
        kernels->interpolate(&history->samples, from, samples, bit);
    }
}
