// Cells cut on the recovered clock, at exactly 7 samples a bit, on their way through the last
// stages.
#pragma once

#include "dsp/pcmfm/nominal_segments.h"

// 4 dB: noise alone changes a cell's power by about 12 %.
#define STRETCH_LEVEL_STEP 2.5f
// In bit rates: more than the coarse search moves to follow one transmitter.
#define TONE_JUMP 0.2f

enum {
    LOOK_AHEAD_CELLS = 10,      // for each stage that works on these cells
    LEVEL_LOOK_AHEAD_CELLS = 2, // what trust and the stretches need to see beyond a cell
};

struct timed_cell {
    alignas(64) struct cell_samples samples;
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
    RING(struct timed_cell, ring, 64);
};

// Cells from `first` up to, but without, `end`.
struct cell_range {
    int64_t first, end;
};

// With the steering added back, so that its changes do not show.
PORTABLE float timed_cell_carrier(const struct timed_cell *cell)
{
    return cell->steering_bit_rates + cell->tuning.carrier_cycles_per_bit;
}

PORTABLE float timed_cells_peak_power(const struct timed_cells *cells, int64_t cell, int reach)
{
    float peak = 0;
    for (int away = -reach; away <= reach; away++)
        peak = larger(peak, RING_AT(cells->ring, cell + away).power);
    return peak;
}

// From 0 to 1: the noise just outside a burst is in the burst's stretch, but should have no say.
PORTABLE float timed_cells_trust(const struct timed_cells *cells, int64_t cell)
{
    return smaller(1, 2 * RING_AT(cells->ring, cell).power /
                          timed_cells_peak_power(cells, cell, LEVEL_LOOK_AHEAD_CELLS));
}

// Of the two tones, how far the one that moved further has moved.
PORTABLE float tone_move(const struct timed_cell *from, const struct timed_cell *to)
{
    const float carrier_move =
        (to->steering_bit_rates + to->coarse_tuning.carrier_cycles_per_bit) -
        (from->steering_bit_rates + from->coarse_tuning.carrier_cycles_per_bit);
    return fabsf(carrier_move) +
           fabsf(to->coarse_tuning.mod_index - from->coarse_tuning.mod_index) / 2;
}

// Levels are peaks over three cells, so that a cell on a step goes with the stronger side.
PORTABLE bool timed_cells_begins_stretch(const struct timed_cells *cells, int64_t cell)
{
    const float level = timed_cells_peak_power(cells, cell, 1);
    const float earlier = timed_cells_peak_power(cells, cell - 1, 1);
    return level > STRETCH_LEVEL_STEP * earlier || earlier > STRETCH_LEVEL_STEP * level ||
           tone_move(&RING_AT(cells->ring, cell - 1), &RING_AT(cells->ring, cell)) > TONE_JUMP;
}

// The cells up to `back` before and `ahead` after one, as far as they are in its stretch.
PORTABLE struct cell_range timed_cells_around(const struct timed_cells *cells, int64_t cell,
                                              int back, int ahead)
{
    const int64_t start = RING_AT(cells->ring, cell).stretch_start;
    int64_t last = cell + ahead;
    while (RING_AT(cells->ring, last).stretch_start != start)
        last--;
    return (struct cell_range){cell - back > start ? cell - back : start, last + 1};
}
