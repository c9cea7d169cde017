// Takes out a swing of the carrier that is too quick for a tuning that changes once a cell, as
// under vibration. It works on the samples, between the two passes of fine tuning.
#pragma once

#include "dsp/sync/residual.h"

struct cell_steps {
    // The phase's step into each bit, the carrier's included; 0 where it was not measured.
    float complex steps[CELL_BITS];
    int8_t turns[CELL_BITS]; // what has been taken off each for the bits, in pi h
    float mod_index;         // that h
};

struct steadier {
    struct cell_steps ring[16];
    float near_likeness, far_likeness; // of the steps to those a few bits before, lately
    bool is_holding;
    float held_bit_rates; // the carrier, with the steering added back
    float turned_cycles;  // how far the samples are being turned back
};

// Takes the first pass's residual for a cell, or NULL, before that cell is retuned.
void steadier_add(struct steadier *steadier, const struct timed_cells *cells, int64_t index,
                  const struct residual *residual);

// For each cell in turn, once it has been retuned. While the steadier is holding, it needs every
// cell measured.
void steadier_run(struct steadier *steadier, const struct kernels *kernels,
                  struct timed_cells *cells, int64_t index);
