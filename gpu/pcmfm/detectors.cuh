// The two detectors' kernels, in msd.cu and trellis.cu, and what they share.
//
// The waveform and the block are in device memory. Each kernel decides those of the block's
// segments whose parameters ask for it, and leaves the others. The soft bits must be aligned to 16
// bytes.
#pragma once

#include "gpu/base/launch_list.cuh"
#include "gpu/base/reduction.cuh"

extern "C" {
#include "dsp/pcmfm/detector.h"
#include "dsp/pcmfm/references.h"
}

struct detector_stage {
    const struct reference_phases *phases;
    struct detector_slot block;
    int segments;
};

// Works in half precision, so a soft bit is good to 1/256 of its window's largest possible sum. No
// segment may ask for more than `longest_window_bits`, which sets how many registers are taken.
void queue_msd(launch_list &queue, int longest_window_bits, const detector_stage &stage);

void queue_trellis(launch_list &queue, const detector_stage &stage);

// The part of a block from `first_segment` on.
__device__ inline struct detector_slot block_from(struct detector_slot block, int first_segment)
{
    return {block.samples + first_segment, block.params + first_segment,
            block.soft + static_cast<size_t>(first_segment) * SEGMENT_BITS};
}

// How many of the first `segments`, at most 32, ask for the trellis. The whole warp must call it.
__device__ inline int segments_for_trellis(struct detector_slot block, int segments)
{
    const int segment = static_cast<int>(threadIdx.x % SEGMENT_BITS);
    return __popc(
        __ballot_sync(ALL_LANES, segment < segments &&
                                     block.params[1 + segment].window_bits == WINDOW_OF_TRELLIS));
}
