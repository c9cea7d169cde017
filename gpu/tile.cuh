// What both detectors' kernels begin with: a tile of cells correlated into shared memory. A warp
// takes a cell, so every row of samples is one coalesced load.
#pragma once

#include "dsp/kernels/msd.h"
#include "gpu/kernels.cuh"

// CELLS cells, with the BEFORE bits ahead of them and the AFTER bits that follow.
template <int CELLS, int BEFORE, int AFTER> struct tile {
    static constexpr int BITS = CELLS * CELL_BITS;
    // Odd, so that the patterns of one bit lie in different banks.
    static constexpr int STRIDE = (BEFORE + BITS + AFTER) | 1;

    // Cell 0 is the context before the tile.
    __align__(16) struct references references[CELLS + DETECTOR_CONTEXT_CELLS];
    float correlations[2 * PATTERNS * STRIDE];

    // Bit 0 is the first of cell 1.
    __device__ float *column(int bit)
    {
        return &correlations[BEFORE + bit];
    }

    // For the first `cells` cells of `block`. All THREADS threads must call it.
    template <int THREADS>
    __device__ void correlate(const struct waveform *waveform, struct detector_slot block,
                              int cells)
    {
        const int thread = static_cast<int>(threadIdx.x);
        for (int job = thread; job < (cells + DETECTOR_CONTEXT_CELLS) * USED_PHASORS;
             job += THREADS) {
            const int cell = job / USED_PHASORS;
            msd_tune(waveform, block.plans[cell].tuning, job % USED_PHASORS, &references[cell]);
        }
        __syncthreads();

        // The bits before the tile come last, so that the tile's own stay in step with the warps.
        const int jobs = BEFORE + cells * CELL_BITS + AFTER;
        for (int job = thread; job < jobs; job += THREADS) {
            const int bit = job < jobs - BEFORE ? job : job - jobs;
            const unsigned from_context = bit + CELL_BITS;
            const unsigned cell = from_context / CELL_BITS;
            msd_correlate(&block.samples[cell], from_context % CELL_BITS, &references[cell],
                          column(bit), STRIDE);
        }
        __syncthreads();
    }
};

// The part of a block from `first_cell` on.
__device__ inline struct detector_slot tile_of(struct detector_slot block, int first_cell)
{
    return {block.samples + first_cell, block.plans + first_cell,
            block.margins + static_cast<size_t>(first_cell) * CELL_BITS};
}
