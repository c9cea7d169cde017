// Gathers a stream's samples into the groups from which its DC is estimated. The means of a group's
// blocks come free with the conversion. Its points cost a pass of their own, which is made only
// when the estimate wants them.
#pragma once

#include "dsp/frontend/dc_remover_core.h"
#include "dsp/frontend/kernels.h"

// All zeros is a cold start.
struct dc_remover {
    struct dc_estimate estimate;
    float complex block_sums[DC_GROUP_BLOCKS];
    size_t samples_in_group;
    float complex point_sums[DC_GROUP_POINTS];
};

struct dc_design {
    size_t block_samples; // 0 if the DC is kept
    bool trusts_mean;
};

// A chunk as it came, and the sums of pieces that divide both it and a block.
struct dc_chunk {
    enum iq_format format;
    const void *raw;
    const float complex *sums;
    size_t sum_samples;
};

// May change what the estimate says to remove.
void dc_remover_take(struct dc_remover *remover, const struct frontend_kernels *kernels,
                     const struct dc_design *design, const struct dc_chunk *chunk);
