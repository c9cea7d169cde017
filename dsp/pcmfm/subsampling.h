// Subsampling: how the CPU's synchroniser saves work while the link does not change.
//
// On a steady signal each stage measures only one segment in four. After some thousands of steady
// bits it goes into tracking mode, and measures less again. On any change, the segments that are
// still held are measured in full. On steady noise the timing estimator skips nothing, since a weak
// signal may be hidden there. All this is counted in samples and never by a clock, so the results
// repeat. A GPU measures every segment.
#pragma once

#include "dsp/base/random.h"

// Each stage makes its own picks. The order seeds them, so changing it changes the output.
enum subsampled_stage {
    SUBSAMPLED_SEARCH,
    SUBSAMPLED_TIMING,
    SUBSAMPLED_FINE_PASSES, // + the pass
};

// True for exactly one item in each `one_in`, which is a power of two. Which one is pseudo-random,
// because a regular pattern would alias clock rates, and could keep step with the frames.
static inline bool subsampling_picks(enum subsampled_stage stage, int64_t item, unsigned one_in)
{
    const uint64_t place_bits = one_in - 1;
    const uint64_t chance = random_at((uint64_t)item & ~place_bits) >> 8 * stage;
    return (((uint64_t)item ^ chance) & place_bits) == 0;
}
