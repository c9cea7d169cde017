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

// For arrays in shared memory. The padding lets a warp read several cells' at once.
struct __align__(16) padded_references : references
{
    float padding[4];
};

// The part of a block from `first_cell` on.
__device__ inline struct detector_slot block_from(struct detector_slot block, int first_cell)
{
    return {block.samples + first_cell, block.plans + first_cell,
            block.margins + static_cast<size_t>(first_cell) * CELL_BITS};
}

// How many of the first `cells`, at most 32, ask for the trellis. The whole warp must call it.
__device__ inline int cells_for_trellis(struct detector_slot block, int cells)
{
    const int cell = static_cast<int>(threadIdx.x % CELL_BITS);
    return __popc(__ballot_sync(WHOLE_WARP, cell < cells && block.plans[1 + cell].window_bits ==
                                                                WINDOW_OF_TRELLIS));
}
