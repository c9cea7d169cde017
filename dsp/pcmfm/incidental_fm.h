// Takes a swing of the carrier out of the samples, between the two passes of fine tuning.
#pragma once

#include "dsp/pcmfm/incidental_fm_core.h"
#include "dsp/pcmfm/model.h"

struct steadier {
    struct segment_steps ring[16]; // from the first pass
    bool is_measured[16];
    struct swing_hold hold;
    float turned_cycles; // how far the samples are being turned back
};

// For each segment in turn, once it has been retuned. While the steadier is holding, it needs every
// segment measured.
void steadier_run(struct steadier *steadier, const struct pcmfm_kernels *kernels,
                  struct timed_segments *segments, int64_t index);
