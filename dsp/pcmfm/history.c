#include "dsp/pcmfm/history.h"

_Static_assert(HISTORY_CELLS *CELL_BITS == SAMPLE_RING_BITS, "the two rings differ in length");

static struct sample_strip *slide_strip(struct history *history)
{
    const size_t place = history->cells_written++ % STRIP_TRACK_CELLS;
    if (place == 0)
        memmove(history->strip_track, strip_slid(history->strip_track, STRIP_TRACK_CELLS),
                sizeof(struct sample_strip));
    return strip_slid(history->strip_track, place);
}

static void repeat_first_cell(struct sample_ring *ring)
{
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        memcpy(&ring->re[i][SAMPLE_RING_BITS], ring->re[i], CELL_BITS * sizeof(float));
        memcpy(&ring->im[i][SAMPLE_RING_BITS], ring->im[i], CELL_BITS * sizeof(float));
    }
}

void history_write(struct history *history, const struct kernels *kernels,
                   const struct filter_taps *taps, const struct cell_samples *cell,
                   float steering_bit_rates)
{
    const size_t column = history_column(history->cell_count);
    const float power =
        kernels->filter(slide_strip(history), cell, taps, &history->samples, column);
    if (column == 0)
        repeat_first_cell(&history->samples);
    RING_AT(history->cells.ring, history->cell_count) = (struct nominal_cell){
        .power = power + POWER_FLOOR, .steering_bit_rates = history->unfiltered_steering};
    // What comes out for the first cell lies before the start, and is overwritten.
    history->cell_count = (int64_t)history->cells_written - 1;
    history->unfiltered_steering = steering_bit_rates;
}

void history_autocorrelate(struct history *history, const struct kernels *kernels, int64_t cell)
{
    struct nominal_cell *known = &RING_AT(history->cells.ring, cell);
    known->autocorrelation =
        kernels->autocorrelate(&history->samples, history_column(cell)) * (1 / known->power);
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
