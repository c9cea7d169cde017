// What is left of a cell once its bits have been decided and their modulation stripped off. With
// the right tuning that is a constant phasor in noise.
#pragma once

#include "dsp/sync/timed_cells.h"

enum {
    STEP_CLASSES = 5,
    RESIDUAL_STEPS = CELL_BITS - 4,
};

// As shares of the cell's power, and all but the first two as means over its bits. z[k] is bit k's
// residual.
struct residual {
    float complex step_into[CELL_BITS]; // z[k] conj(z[k - 1]) for each bit; 0 at the cell's ends
    int8_t turn_into[CELL_BITS];        // what the bits should have added to that, in pi h
    // z[k] conj(z[k - 2]), split by how far the bits between should have turned the phase:
    // from -2 pi h in class 0 to +2 pi h in class 4.
    float complex steps[STEP_CLASSES];
    float complex after_one_bit;     // z[k] conj(z[k - 1])
    float complex after_four_bits;   // z[k] conj(z[k - 4])
    float complex after_twelve_bits; // and so on
    float power;                     // |z[k]|^2, over the same pairs as after_one_bit
    float ripple; // of the envelope, which owes nothing to the tuning or the decisions
    float bends;  // the changes of frequency at the bits' edges, less those in their middles
};

// Decides the bits with a window of at most `window_bits`.
struct residual residual_measure(struct signal_model *model, const struct timed_cell *cell,
                                 int window_bits);
