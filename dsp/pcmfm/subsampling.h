// Picks what a stage measures, while the link lets it pass over the rest.
#pragma once

#include "dsp/base/random.h"

// Each picks for itself.
enum thinned_stage {
    THINNED_SEARCH,
    THINNED_TICKS,
    THINNED_FINE_PASSES, // + the pass
};

// True for one item in each `one_in`, a power of two, so no gap is twice that long. Which one is
// left to chance: a regular pattern would alias clock rates, and keep step with frames.
static inline bool thinning_picks(enum thinned_stage stage, int64_t item, unsigned one_in)
{
    const uint64_t place_bits = one_in - 1;
    const uint64_t chance = random_at((uint64_t)item & ~place_bits) >> 8 * stage;
    return (((uint64_t)item ^ chance) & place_bits) == 0;
}
