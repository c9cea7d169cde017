#include "dsp/sync/history.h"

#include "dsp/numbers.h"

#define MUCH_STRONGER 2.0f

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
    RING_AT(history->cells, history->cell_count++) = (struct nominal_cell){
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

const struct nominal_cell *history_dominant(const struct history *history, int64_t cell)
{
    const struct nominal_cell *own = &RING_AT(history->cells, cell);
    const struct nominal_cell *before = &RING_AT(history->cells, cell - 1);
    const struct nominal_cell *after = &RING_AT(history->cells, cell + 1);
    const struct nominal_cell *beside = after->power > before->power ? after : before;
    return beside->power > MUCH_STRONGER * own->power ? beside : own;
}

float history_gain(const struct history *history, int64_t cell)
{
    return 1 / sqrtf(larger(RING_AT(history->cells, cell).power,
                            history_dominant(history, cell)->power / MUCH_STRONGER));
}
