// Gathers a stream's samples into the groups from which its DC is estimated.
#pragma once

#include <string.h>

#include "dsp/rules/dc.h"

// All zeros is a cold start.
struct dc_remover {
    float complex to_remove;
    struct dc_estimate estimate;
    float complex block_sums[DC_GROUP_BLOCKS];
    size_t blocks, samples_in_block;
};

// Takes some `samples` as the sums of pieces that divide a block, and may then change `to_remove`.
void dc_remover_take(struct dc_remover *remover, size_t block_samples,
                     const float complex *piece_sums, size_t piece_samples, size_t samples);
