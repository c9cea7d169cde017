// A thread for each state and half a warp for each cell's run. Survivors pass between states by
// shuffles, and each thread keeps its own state's leads in registers for the way back.
#include "dsp/kernels/trellis.h"
#include "gpu/launch.cuh"
#include "gpu/tile.cuh"

namespace
{

constexpr int TILE_CELLS = 8;
constexpr int THREADS = TILE_CELLS * TRELLIS_STATES;
constexpr unsigned WHOLE_WARP = ~0U;

using trellis_tile = tile<TILE_CELLS, TRELLIS_LEAD_BITS, TRELLIS_TRAIL_BITS>;

__device__ float at_state(int state, float value)
{
    return __shfl_sync(WHOLE_WARP, value, state, TRELLIS_STATES);
}

__device__ struct survivor at_state(int state, struct survivor own)
{
    return {{at_state(state, own.reference.re), at_state(state, own.reference.im)},
            at_state(state, own.base)};
}

// Returns the gains at the run's end. The run begins in the cell before its own.
__device__ float run_forwards(trellis_tile &shared, const struct cell_plan *plans, int cell,
                              int state, float leads[TRELLIS_KEPT_STEPS])
{
    const float *column = shared.column(cell * CELL_BITS);
    const int turn = TURN_PHASORS + ((state & TRELLIS_OWN_BIT) != 0 ? 1 : 0);
    struct trellis_step step = {};
    struct carry carry = {};
    UNROLLED
    for (int bit = -TRELLIS_LEAD_BITS; bit < TRELLIS_KEPT_STEPS; bit++) {
        if (bit % CELL_BITS == 0) {
            const int now = 1 + cell + bit / CELL_BITS;
            const struct references &references = shared.references[now];
            carry = trellis_carry(plans[now].memory_bits,
                                  complex_lanes_of(references.re[turn], references.im[turn]));
        }
        step =
            trellis_extend(at_state(trellis_state_before(state, 0), step.survivor),
                           at_state(trellis_state_before(state, 1), step.survivor),
                           msd_load(column + bit, trellis_tile::STRIDE, state % PATTERNS), carry);
        if (bit >= 0)
            leads[bit] = step.lead;
    }
    return step.gains;
}

// The best gains with the own bit 1, less the best with it 0.
__device__ float margin_of(float gains, int state)
{
    UNROLLED
    for (int bit = 1; bit < TRELLIS_STATES; bit *= 2)
        if (bit != TRELLIS_OWN_BIT)
            gains = fmaxf(gains, at_state(state ^ bit, gains));
    return at_state(TRELLIS_OWN_BIT, gains) - at_state(0, gains);
}

__device__ float step_backwards(float gains, float lead, int state)
{
    const int oldest = state & TRELLIS_OLDEST_BIT;
    const int zero = trellis_state_after(state, 0);
    const int one = trellis_state_after(state, 1);
    return fmaxf(trellis_gains_from(oldest, at_state(zero, gains), at_state(zero, lead)),
                 trellis_gains_from(oldest, at_state(one, gains), at_state(one, lead)));
}

__global__ void __launch_bounds__(THREADS)
    detect_tile(const struct waveform *__restrict__ waveform, struct detector_slot block, int cells)
{
    __shared__ trellis_tile shared;
    const int first_cell = static_cast<int>(blockIdx.x) * TILE_CELLS;
    block = tile_of(block, first_cell);
    cells = min(TILE_CELLS, cells - first_cell);
    shared.correlate<THREADS>(waveform, block, cells);

    // Threads beyond the block's end repeat its last cell, since a shuffle needs the whole warp.
    const int state = static_cast<int>(threadIdx.x) % TRELLIS_STATES;
    const int own_cell = static_cast<int>(threadIdx.x) / TRELLIS_STATES;
    const int cell = min(own_cell, cells - 1);
    const bool writes = cell == own_cell && block.plans[1 + cell].window_bits == WINDOW_OF_TRELLIS;

    float leads[TRELLIS_KEPT_STEPS];
    float gains = run_forwards(shared, block.plans, cell, state, leads);
    float kept = 0; // each thread keeps one margin in sixteen, so that they are written together
    UNROLLED
    for (int bit = TRELLIS_KEPT_STEPS - 1; bit >= 0; bit--) {
        if (bit < CELL_BITS) {
            const float margin = margin_of(gains, state);
            kept = bit % TRELLIS_STATES == state ? margin : kept;
            if (bit % TRELLIS_STATES == 0 && writes)
                block.margins[cell * CELL_BITS + bit + state] = kept;
        }
        gains = step_backwards(gains, leads[bit], state);
    }
}

} // namespace

cudaError_t trellis_kernel_launch(const struct waveform *waveform, struct detector_slot block,
                                  size_t cells, cudaStream_t stream)
{
    const unsigned tiles = (cells + TILE_CELLS - 1) / TILE_CELLS;
    return launch_kernel(detect_tile, tiles, THREADS, stream, waveform, block,
                         static_cast<int>(cells));
}
