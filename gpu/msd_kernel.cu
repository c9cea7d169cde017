// A thread for each bit and a warp for each cell, so every row of a cell is one coalesced load.
// The threads of a tile share their correlations, and each then grows its own trees in registers.
#include "gpu/msd_kernel.cuh"

#include "dsp/kernels/msd.h"

namespace
{

constexpr int TILE_CELLS = 8;
constexpr int TILE_BITS = TILE_CELLS * CELL_BITS;

template <int REACH>
__global__ void __launch_bounds__(TILE_BITS)
    detect_tile(const struct waveform *__restrict__ waveform,
                const struct cell_samples *__restrict__ samples,
                const struct tuning *__restrict__ tunings, int cells, float *__restrict__ margins)
{
    constexpr int STRIDE = TILE_BITS + 2 * REACH;
    __shared__ __align__(16) struct references references[TILE_CELLS + DETECTOR_CONTEXT_CELLS];
    __shared__ float correlations[2 * PATTERNS * STRIDE];

    // From here on, cell 0 is the context before the tile, and bit 0 is the first of cell 1.
    const int thread = static_cast<int>(threadIdx.x);
    const int first_cell = static_cast<int>(blockIdx.x) * TILE_CELLS;
    const int tile_cells = min(TILE_CELLS, cells - first_cell);
    const int tile_bits = tile_cells * CELL_BITS;
    samples += first_cell;
    tunings += first_cell;
    margins += static_cast<size_t>(first_cell) * CELL_BITS;

    for (int job = thread; job < (tile_cells + DETECTOR_CONTEXT_CELLS) * USED_PHASORS;
         job += TILE_BITS) {
        const int cell = job / USED_PHASORS;
        msd_tune(waveform, tunings[cell], job % USED_PHASORS, &references[cell]);
    }
    __syncthreads();

    // The bits before the tile come last, so that the tile's own stay in step with the warps.
    for (int job = thread; job < tile_bits + 2 * REACH; job += TILE_BITS) {
        const int bit = job < tile_bits + REACH ? job : job - (tile_bits + 2 * REACH);
        const unsigned from_context = bit + CELL_BITS;
        const unsigned cell = from_context / CELL_BITS;
        msd_correlate(&samples[cell], from_context % CELL_BITS, &references[cell],
                      &correlations[REACH + bit], STRIDE);
    }
    __syncthreads();

    if (thread < tile_bits)
        margins[thread] = msd_margin(&correlations[REACH + thread], STRIDE, REACH,
                                     &references[1 + thread / CELL_BITS]);
}

} // namespace

cudaError_t msd_kernel_launch(int window_bits, const struct waveform *waveform,
                              struct detector_slot block, size_t cells, cudaStream_t stream)
{
    constexpr decltype(&detect_tile<1>) by_reach[MSD_MAX_REACH] = {
        detect_tile<1>, detect_tile<2>, detect_tile<3>, detect_tile<4>, detect_tile<5>};
    const unsigned tiles = (cells + TILE_CELLS - 1) / TILE_CELLS;
    by_reach[window_bits / 2 - 1]<<<tiles, TILE_BITS, 0, stream>>>(
        waveform, block.samples, block.tunings, static_cast<int>(cells), block.margins);
    return cudaGetLastError();
}
