// A thread for each bit and a warp for each cell. The threads of a tile share their correlations,
// and each then grows its own trees in registers.
#include "gpu/launch.cuh"
#include "gpu/tile.cuh"

namespace
{

constexpr int TILE_CELLS = 8;
constexpr int THREADS = TILE_CELLS * CELL_BITS;

// A whole warp takes the same branch.
template <int REACH>
__device__ float margin_at(int reach, const float *middle, int stride,
                           const struct references *references)
{
    if constexpr (REACH > 0)
        if (reach < REACH)
            return margin_at<REACH - 1>(reach, middle, stride, references);
    return msd_margin(middle, stride, REACH, references);
}

template <int LONGEST_REACH>
__global__ void __launch_bounds__(THREADS)
    detect_tile(const struct waveform *__restrict__ waveform, struct detector_slot block, int cells)
{
    __shared__ tile<TILE_CELLS, LONGEST_REACH, LONGEST_REACH> shared;
    const int first_cell = static_cast<int>(blockIdx.x) * TILE_CELLS;
    block = tile_of(block, first_cell);
    cells = min(TILE_CELLS, cells - first_cell);

    const int bit = static_cast<int>(threadIdx.x);
    const int cell = bit / CELL_BITS;
    const int window_bits = cell < cells ? block.plans[1 + cell].window_bits : WINDOW_OF_TRELLIS;
    shared.template correlate<THREADS>(waveform, block, cells);
    if (window_bits != WINDOW_OF_TRELLIS)
        block.margins[bit] = margin_at<LONGEST_REACH>(window_bits / 2, shared.column(bit),
                                                      shared.STRIDE, &shared.references[1 + cell]);
}

} // namespace

cudaError_t msd_kernel_launch(int longest_window_bits, const struct waveform *waveform,
                              struct detector_slot block, size_t cells, cudaStream_t stream)
{
    constexpr decltype(&detect_tile<0>) by_reach[1 + MSD_MAX_REACH] = {
        detect_tile<0>, detect_tile<1>, detect_tile<2>,
        detect_tile<3>, detect_tile<4>, detect_tile<5>};
    const unsigned tiles = (cells + TILE_CELLS - 1) / TILE_CELLS;
    return launch_kernel(by_reach[longest_window_bits / 2], tiles, THREADS, stream, waveform, block,
                         static_cast<int>(cells));
}
