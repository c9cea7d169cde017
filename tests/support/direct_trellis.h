// The trellis detector written the long way, in double precision: each survivor keeps its absolute
// phase, and for every bit the best gains with that bit 0 and 1, so there is no pass backwards.
#pragma once

#include "dsp/pcmfm/detector.h"

// The soft bits of the segment at `block.samples[1]`.
void direct_trellis_soft_bits(enum premod premod, struct detector_slot block,
                              double soft[SEGMENT_BITS]);
