// The table of the notch's and the blanker's SIMD kernels. dsp/base/simd.h says how a table is
// built and chosen.
#pragma once

#include "dsp/interference/blanker_core.h"
#include "dsp/interference/workspace.h"

struct interference_kernels {
    // It also makes a copy, which may be the segment itself.
    struct segment_level (*measure_level)(const struct segment_samples *segment,
                                          struct segment_samples *copy);
    // Finds and judges the lines of a block of segments, whose mean power is given.
    void (*analyse)(struct notch_workspace *work, const struct notch_design *design,
                    const struct segment_samples *block, float power,
                    struct line_envelope envelopes[MAX_LINES], struct block_lines *found);
    // Subtracts those lines whose bits are set in `removed`. Samples of exactly 0 were blanked or
    // lost, and stay 0.
    void (*subtract)(struct notch_workspace *work, const struct block_lines *found,
                     const struct line_envelope envelopes[MAX_LINES], unsigned removed, float power,
                     struct segment_samples *block);
};

extern const struct interference_kernels FOR_EACH_LEVEL(interference_kernels);

static inline const struct interference_kernels *interference_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, interference_kernels);
}
