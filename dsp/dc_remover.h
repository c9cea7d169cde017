// Measures the constant that many radios add to their samples. Where there is none it gives
// exactly 0, and the samples are left alone.
#pragma once

#include "dsp/kernels/kernels.h"

enum {
    DC_GROUP_BLOCKS = 8
};

// All zeros is a cold start.
struct dc_remover {
    float complex to_remove;

    float complex block_sums[DC_GROUP_BLOCKS];
    size_t group_samples;

    float complex mean; // of all groups, each weighted by one over its variance
    float weight;       // one over the variance of that
    int missed_groups;  // in a row
    float refutals;     // lately
};

// A power of two, and some bits long, so that the signal does not link one block to the next.
size_t dc_remover_block_samples(double samples_per_bit);

// Takes samples from which `to_remove` has been taken, and may then change that. Their count is a
// power of two, and the same in every call.
void dc_remover_measure(struct dc_remover *remover, const struct kernels *kernels,
                        size_t block_samples, const float complex *samples, size_t count);
