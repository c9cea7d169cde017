// Measures a segment's residual with the CPU's kernels.
#pragma once

#include "dsp/pcmfm/incidental_fm_core.h"
#include "dsp/pcmfm/model.h"
#include "dsp/pcmfm/residual_core.h"

// The first pass has the segment's steps `kept`, for the steadier. The last gives NULL, and gets
// the bends instead.
struct residual residual_measure(struct signal_model *model, const struct timed_segments *segments,
                                 int64_t index, struct segment_steps *kept);
