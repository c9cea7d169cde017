// What every stage of the synchroniser takes the signal to be, and the means to test a cell on it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "dsp/kernels/kernels.h"
#include "dsp/memory.h"
#include "dsp/numbers.h"
#include "dsp/stage_settings.h"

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
