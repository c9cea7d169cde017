#include "dsp/sync/timed_cells.h"

#include "dsp/numbers.h"

// 4 dB: noise alone changes a cell's power by about 12 %.
#define LEVEL_STEP 2.5f
// In bit rates: more than the coarse search moves to follow one transmitter.
#define TONE_JUMP 0.2f

static float peak_power(const struct timed_cells *cells, int64_t cell, int reach)
{
    float peak = 0;
    for (int64_t at = cell - reach; at <= cell + reach; at++)
        peak = larger(peak, RING_AT(cells->ring, at).power);
    return peak;
}

float timed_cells_trust(const struct timed_cells *cells, int64_t cell)
{
    return smaller(1, 2 * RING_AT(cells->ring, cell).power / peak_power(cells, cell, 2));
}

static float coarse_carrier(const struct timed_cells *cells, int64_t index)
{
    const struct timed_cell *cell = &RING_AT(cells->ring, index);
    return cell->steering_bit_rates + cell->coarse_tuning.carrier_cycles_per_bit;
}

// Of the two tones, how far the one that moved further has moved since the cell before.
static float tone_move(const struct timed_cells *cells, int64_t index)
{
    const float index_move = RING_AT(cells->ring, index).coarse_tuning.mod_index -
                             RING_AT(cells->ring, index - 1).coarse_tuning.mod_index;
    return fabsf(coarse_carrier(cells, index) - coarse_carrier(cells, index - 1)) +
           fabsf(index_move) / 2;
}

// Levels are peaks over three cells, so that a cell on a step goes with the stronger side.
void timed_cells_complete(struct timed_cells *cells)
{
    const int64_t cell = cells->count++ - 1;
    if (cell <= 0)
        return;
    const float level = peak_power(cells, cell, 1);
    const float earlier = peak_power(cells, cell - 1, 1);
    const bool stepped = level > LEVEL_STEP * earlier || earlier > LEVEL_STEP * level;
    const bool jumped = tone_move(cells, cell) > TONE_JUMP;
    RING_AT(cells->ring, cell).stretch_start =
        stepped || jumped ? cell : RING_AT(cells->ring, cell - 1).stretch_start;
}

struct cell_range timed_cells_around(const struct timed_cells *cells, int64_t cell, int back,
                                     int ahead)
{
    const int64_t start = RING_AT(cells->ring, cell).stretch_start;
    int64_t last = cell + ahead;
    while (RING_AT(cells->ring, last).stretch_start != start)
        last--;
    return (struct cell_range){.first = cell - back > start ? cell - back : start, .end = last + 1};
}
