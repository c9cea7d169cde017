// Gathers a stream's samples into the groups from which its DC is estimated.
#pragma once

#include "dsp/kernels/kernels.h"
#include "dsp/rules/dc.h"

// All zeros is a cold start.
struct dc_remover {
    float complex to_remove;
    struct dc_estimate estimate;
    float complex block_sums[DC_GROUP_BLOCKS];
    size_t group_samples;
};

// Takes samples from which `to_remove` has been taken, and may then change that. Their count is a
// power of two, and the same in every call.
void dc_remover_measure(struct dc_remover *remover, const struct kernels *kernels,
                        size_t block_samples, const float complex *samples, size_t count);
