// Keeps the antennas in use aligned, by comparing each with the strongest.
//
// Two signals' correlation over a block has lost the modulation, so its product with that of the
// block before is a delay-and-multiply estimate of the offset between their carriers. The same
// product at an early and a late tap gives the error in the delay, as in a noncoherent delay-locked
// loop. A Kalman filter follows the delay and its drift, and coasts through fades.
//
// The product's size is the pair's coherence. If that falls short of what their envelopes promise,
// they no longer carry the same signal at this delay, and one is set apart.
#pragma once

#include "dsp/diversity/antenna.h"

// One block of each antenna. Only those that are used and have samples are marked.
struct aligned_blocks {
    bool is_marked[MAX_INPUTS];
    struct block_samples samples[MAX_INPUTS]; // filtered, at unit power, and through the NCO
    float rounding[MAX_INPUTS];               // the true position, less that at which it was read
    float signal_share[MAX_INPUTS];           // of its power
};

void tracking_take_block(struct antenna_set *set, const struct diversity_kernels *kernels,
                         const struct aligned_blocks *blocks);

// Every TRACKING_BLOCKS. Returns a bit for each antenna that was set apart for not matching.
unsigned tracking_update(struct antenna_set *set);

// Moves every track on by a block. The output follows the strongest antenna's AFC.
void tracking_advance(struct antenna_set *set, const struct delay_line *lines);

// For a track that a search has just measured, at that block.
void tracking_start(struct track *track, int64_t block);

// Makes an antenna's group the one in use, and the output's carrier and clock its own.
void tracking_use_group(struct antenna_set *set, int index);
