// What every back end is held to.
#pragma once

#include "dsp/pcmfm/detector.h"

// Runs a back end on both its slots at once, with a tuning of its own in each. Magnitudes there
// reach about 50, so the tolerance is a few float roundings.
double worst_difference_from_direct_msd(struct detector *detector, enum premod premod,
                                        int window_bits);
#define DIRECT_MSD_TOLERANCE 2e-4

// That, or more for a back end whose MSD works in half precision.
double msd_tolerance(const struct detector *detector, int window_bits);

// A soft bit that the back end does not write stays NaN.
void run_block(struct detector *detector, int slot, size_t segments);

enum {
    ANY_WINDOW = -1
};

// Fills a block with a noisy signal. Its segments get random tunings, and the one window or each
// its own.
void fill_with_random_params(struct detector_slot block, size_t segments, int window_bits);

// Runs a back end on a block whose segments each have their own tuning and memory, and gives the
// share of soft bits that are not the direct trellis's.
double share_unlike_direct_trellis(struct detector *detector, enum premod premod);

// The same for such random parameters, against the plain C back end, which takes each segment as a
// block of its own.
double share_unlike_plain_segments(struct detector *detector, size_t segments, int window_bits);

// Where two paths all but tie, rounding picks the survivor, and some soft bits after it differ.
#define TRELLIS_SHARE_LOST_TO_TIES 0.005
#define TRELLIS_TOLERANCE          2e-3
