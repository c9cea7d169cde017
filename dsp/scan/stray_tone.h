// Finds CW interference: a tone that lies on a signal and is not the signal's own.
#pragma once

#include "dsp/base/memory.h"
#include "dsp/scan/baseband.h"

enum {
    STRAY_TONE_SAMPLES = 4096 // of the baseband; more are not looked at
};

struct stray_tone_workspace {
    _Alignas(CACHE_LINE_BYTES) float scratch[SPECTRUM_SCRATCH_PER_BIN * STRAY_TONE_SAMPLES];
    float power[STRAY_TONE_SAMPLES];
};

// `noise_share` is of the baseband's power. The tone is in cycles for each of the excerpt's
// samples.
bool stray_tone_find(const struct baseband *baseband, double noise_share,
                     const struct base_kernels *kernels, struct stray_tone_workspace *work,
                     double *cycles);
