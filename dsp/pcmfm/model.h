// What every stage of the synchroniser takes the signal to be, and the means to test a segment on
// it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "dsp/base/memory.h"
#include "dsp/cpm/waveform.h"
#include "dsp/pcmfm/kernels.h"
#include "dsp/pcmfm/runs_core.h"

struct signal_model {
    _Alignas(CACHE_LINE_BYTES) struct correlation_strip scratch; // zero outside its middle segment
    const struct pcmfm_kernels *kernels;
    struct reference_phases waveform;
};

// The ones in each half of the segment that was correlated last, as a short MSD decides them.
static inline void model_count_ones(const struct signal_model *model,
                                    const struct references *references, int ones[2])
{
    float soft[SEGMENT_BITS];
    model->kernels->detect(&model->scratch, references, RUN_WINDOW_BITS, soft);
    for (int half = 0; half < 2; half++) {
        ones[half] = 0;
        for (int bit = 0; bit < HALF_SEGMENT_BITS; bit++)
            ones[half] += soft[half * HALF_SEGMENT_BITS + bit] > 0;
    }
}
