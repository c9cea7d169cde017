// What both detectors' kernels use to take their share of a block.
#pragma once

#include "gpu/pcmfm/detector_kernels.cuh"

// Keeps a loop a loop, where unrolled code would outgrow the instruction cache.
#ifdef __CUDA_ARCH__
#define ROLLED _Pragma("unroll 1")
#else
#define ROLLED
#endif

constexpr unsigned WHOLE_WARP = ~0U;

// For arrays in shared memory. The padding lets a warp read several segments' at once.
struct __align__(16) padded_references : references
{
    float padding[4];
};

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
        __ballot_sync(WHOLE_WARP, segment < segments &&
                                      block.params[1 + segment].window_bits == WINDOW_OF_TRELLIS));
}
