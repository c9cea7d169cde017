// Finds the carrier, the bit clock and the modulation index, and cuts the signal into cells for the
// detector. Each estimate is made from the samples that it is then applied to, some thousands of
// bits late, so no bit is spent on pulling in a loop.
#pragma once

#include "dsp/sync/lock_judge.h"
#include "dsp/sync/timed_cells.h"

struct synchroniser;

struct synchroniser *synchroniser_create(const struct sync_settings *settings,
                                         const struct kernels *kernels, struct error *error);
void synchroniser_destroy(struct synchroniser *synchroniser);
void synchroniser_reset(struct synchroniser *synchroniser);

// Takes a cell at the nominal 7 samples a bit, and the frequency that was moved to 0 Hz to make it.
// synchroniser_next must have returned false since the last one.
void synchroniser_write(struct synchroniser *synchroniser, const struct cell_samples *cell,
                        float steering_bit_rates);

// A cell that is ready for the detector.
struct finished_cell {
    const struct timed_cell *timed; // good until the next call
    struct cell_plan plan;
    struct lock_verdict verdict;
};

// Gives the next cell, or returns false if it needs more input.
bool synchroniser_next(struct synchroniser *synchroniser, struct finished_cell *cell);

// Remembers the state, and goes back to it.
void synchroniser_save(struct synchroniser *synchroniser);
void synchroniser_restore(struct synchroniser *synchroniser);
