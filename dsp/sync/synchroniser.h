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

// Takes a cell at the nominal 7 samples a bit. synchroniser_next must have returned NULL since the
// last one.
void synchroniser_write(struct synchroniser *synchroniser, const struct cell_samples *cell);

// The next finished cell, good until the next call, or NULL if it needs more input.
const struct timed_cell *synchroniser_next(struct synchroniser *synchroniser,
                                           struct lock_verdict *verdict);

// Remembers the state, and goes back to it.
void synchroniser_save(struct synchroniser *synchroniser);
void synchroniser_restore(struct synchroniser *synchroniser);
