// What every stage of the synchroniser takes the signal to be, and the means to test a cell on it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "dsp/detection.h"
#include "dsp/kernels/kernels.h"
#include "dsp/memory.h"
#include "dsp/numbers.h"
#include "dsp/random.h"

// In bit rates, either side. A wider search is for the front end.
#define WIDEST_SYNC_RANGE 0.5

struct sync_settings {
    enum premod premod;
    struct detection detection;
    double search_range_bit_rates;
    bool mod_index_is_known;
    double mod_index;
    double input_samples_per_bit; // below 7, the noise does not fill the resampled band
};

// A stated index may be off by this share of itself.
#define INDEX_TOLERANCE 0.2
// How far fine tuning can take the index from the coarse search's.
#define FINE_INDEX_REACH 0.15f

struct signal_model {
    _Alignas(CACHE_LINE_BYTES) struct correlation_strip scratch; // zero outside its middle cell
    const struct kernels *kernels;
    struct waveform waveform;
};

// For a half of the cell that was correlated last: 1 if the upper tone is the stronger in every
// bit, -1 if the lower is, or else 0. A run says nothing of the clock, and little of the carrier.
static inline int model_tone_of_run(const struct signal_model *model, int half)
{
    const struct correlation_strip *strip = &model->scratch;
    const int zeros = 0;
    const int ones = PATTERNS - 1;
    const int first = STRIP_MIDDLE + half * HALF_CELL_BITS;
    int high = 0;
    for (int at = first; at < first + HALF_CELL_BITS; at++)
        high += squared(strip->re[ones][at]) + squared(strip->im[ones][at]) >
                squared(strip->re[zeros][at]) + squared(strip->im[zeros][at]);
    return (high == HALF_CELL_BITS) - (high == 0);
}

// A stage's history is an array whose length is a power of two, indexed by a count that never
// wraps. Places before the start read as zeros.
#define RING_AT(ring, index) ((ring)[(uint64_t)(index) % (sizeof(ring) / sizeof((ring)[0]))])

// Below the weakest float signal that can be received, and keeps silence from dividing by zero.
#define POWER_FLOOR 1e-30f

// What the coarse search has seen lately, which tells the later stages how much work they may skip.
enum link_activity {
    LINK_CHANGING, // in level or in fit
    LINK_QUIET,    // noise, or a signal so weak that only a long span can show it
    LINK_STEADY,   // a clear signal
};

// A stage that `thins` its work measures only one cell in four. They are picked at random, since a
// regular pattern would alias clock rates, and differently for each `stage`.
static inline bool is_worth_measuring(bool thins, int64_t cell, unsigned stage)
{
    return !thins || (random_at((uint64_t)cell) >> 2 * stage) % 4 == 0;
}
