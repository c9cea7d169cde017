// The trellis detector on a GPU: the 16-state Viterbi algorithm with per-survivor processing of
// dsp/pcmfm/trellis_core.h, and a backward pass for the max-log soft bits.
//
// Each segment is a run of its own, which starts a segment early and ends some bits late, so all
// run in parallel. A block first correlates a tile of 16 segments into shared memory. Eight threads
// then take each run, with one butterfly each: the two states that share all but their newest bit,
// and so come from the same two survivors.
//
// The three bits that a thread's states share are the bits of its number, taken in an order that
// rotates with each step. So a thread keeps one of its two survivors for the next step, and swaps
// only the other, with one neighbour. The metric difference by which each survivor won stays in a
// register for the backward pass.
#include "gpu/pcmfm/detectors.cuh"

#include "dsp/pcmfm/msd_core.h"
#include "dsp/pcmfm/trellis_core.h"

namespace
{

constexpr int STATE_BITS = 4;
constexpr int RUN_THREADS = TRELLIS_STATES / 2;
constexpr int ROTATION_STEPS = STATE_BITS - 1;
constexpr int TILE_SEGMENTS = 16; // whole warps, within the 48 KB that a block has without asking
constexpr int THREADS = TILE_SEGMENTS * RUN_THREADS;
constexpr int BLOCKS_PER_SM = 4; // leaves a thread 128 registers, 82 of them for differences
// A step's states span four bits, from two before the step's own, and so give all four soft bits.
constexpr int FIRST_OUTPUT_STEP = 2;
static_assert(RUN_THREADS * STATE_BITS == SEGMENT_BITS, "each thread writes four soft bits");

// The padding lets a warp read several segments' at once.
struct __align__(16) padded_references : references
{
    float padding[4];
};

// Segment 0 is the context before the tile. Rows are padded against bank conflicts.
struct tile {
    padded_references references[TILE_SEGMENTS + DETECTOR_CONTEXT_SEGMENTS];
    union {
        float2 correlations[TILE_SEGMENTS + DETECTOR_CONTEXT_SEGMENTS][PATTERNS][SEGMENT_BITS + 1];
        // The final metrics of the best path with each value of each four bits.
        float metrics[TILE_SEGMENTS][RUN_THREADS + 1][TRELLIS_STATES + 4];
    };
};

// One value for each of a thread's two states.
template <typename T> struct butterfly {
    T kept, swapped;
};

// The bit of a thread's number that is the oldest of its states' at `step`, which may be negative.
__device__ int oldest_bit_at(int step)
{
    return RUN_THREADS / 2 >> (step + ROTATION_STEPS * SEGMENT_BITS) % ROTATION_STEPS;
}

// The kept state's newest bit is the same as its oldest. The swapped state has the other.
__device__ int kept_state(int step)
{
    int state = 0;
    UNROLLED
    for (int bit = 0; bit < STATE_BITS; bit++)
        state = trellis_state_after(state, (threadIdx.x & oldest_bit_at(step + bit)) != 0);
    return state;
}

__device__ float swap_after(int step, float value)
{
    return __shfl_xor_sync(ALL_LANES, value, oldest_bit_at(step));
}

__device__ struct survivor swap_after(int step, struct survivor own)
{
    return {{swap_after(step, own.reference.re), swap_after(step, own.reference.im)},
            swap_after(step, own.base)};
}

// A warp takes a segment, so every row of samples is one coalesced load.
__device__ void correlate(tile &shared, const struct reference_phases *phases,
                          struct detector_slot block, int segments)
{
    const unsigned with_context = segments + DETECTOR_CONTEXT_SEGMENTS;
    for (unsigned item = threadIdx.x; item < with_context * USED_PHASORS; item += THREADS) {
        const unsigned segment = item / USED_PHASORS;
        msd_make_references(phases, block.params[segment].signal,
                            static_cast<int>(item % USED_PHASORS), &shared.references[segment]);
    }
    __syncthreads();

    const int bit = static_cast<int>(threadIdx.x % SEGMENT_BITS);
    for (unsigned segment = threadIdx.x / SEGMENT_BITS; segment < with_context;
         segment += THREADS / SEGMENT_BITS) {
        float parts[2 * PATTERNS];
        msd_correlate(&block.samples[segment], bit, &shared.references[segment], parts, 1);
        UNROLLED
        for (int pattern = 0; pattern < PATTERNS; pattern++)
            shared.correlations[segment][pattern][bit] = {parts[pattern],
                                                          parts[PATTERNS + pattern]};
    }
    __syncthreads();
}

// Takes a run across the first STEPS bits of a segment. The first is step FIRST of the run, whose
// own segment begins at step 0. Gives the metrics after the last.
template <int FIRST, int STEPS>
__device__ butterfly<float> run_forwards(const tile &shared, const struct detector_params *params,
                                         int segment, butterfly<struct survivor> &survivors,
                                         butterfly<float> differences[TRELLIS_KEPT_STEPS])
{
    const struct references &references = shared.references[segment];
    struct psp_update updates[ROTATION_STEPS];
    UNROLLED
    for (int bit = 0; bit < ROTATION_STEPS; bit++) {
        const int advance =
            ADVANCE_PHASORS + ((kept_state(FIRST + bit) & TRELLIS_OWN_BIT) != 0 ? 1 : 0);
        updates[bit] =
            trellis_psp_update(params[segment].memory_bits,
                               complex_lanes_of(references.re[advance], references.im[advance]));
    }

    butterfly<float> metrics = {};
    // `phase` is the bit's place in the rotation, which must be a constant even where `bit` is not.
    const auto cross = [&](int bit, int phase) {
        const auto extend = [&](int state) {
            const float2 correlation = shared.correlations[segment][state % PATTERNS][bit];
            return trellis_extend(survivors.kept, survivors.swapped,
                                  complex_lanes_of(correlation.x, correlation.y), updates[phase]);
        };
        const struct trellis_step kept = extend(kept_state(FIRST + phase));
        const struct trellis_step swapped = extend(kept_state(FIRST + phase) ^ 1);
        survivors = {kept.survivor, swap_after(FIRST + phase, swapped.survivor)};
        metrics = {kept.metric, swapped.metric};
        if constexpr (FIRST >= 0)
            differences[FIRST + bit] = {kept.difference, swapped.difference};
    };

    // Only the steps that leave differences in registers have to be unrolled.
    constexpr int ROLLED_STEPS = FIRST < 0 ? STEPS - STEPS % ROTATION_STEPS : 0;
#pragma unroll 1 // unrolled, it would outgrow the instruction cache
    for (int bit = 0; bit < ROLLED_STEPS; bit += ROTATION_STEPS) {
        UNROLLED
        for (int phase = 0; phase < ROTATION_STEPS; phase++)
            cross(bit + phase, phase);
    }
    UNROLLED
    for (int bit = ROLLED_STEPS; bit < STEPS; bit++)
        cross(bit, bit % ROTATION_STEPS);
    return metrics;
}

// The differences are those of the kept survivor over the swapped one.
__device__ butterfly<float> step_backwards(int step, butterfly<float> metrics,
                                           butterfly<float> differences)
{
    const auto best_from = [&](int was_swapped) {
        return fmaxf(trellis_metric_from(was_swapped, metrics.kept, differences.kept),
                     trellis_metric_from(was_swapped, metrics.swapped, differences.swapped));
    };
    return {best_from(0), swap_after(step - 1, best_from(1))};
}

// The best metrics with that bit of the state 1, less the best with it 0.
__device__ float soft_bit_of(const float metrics[TRELLIS_STATES], int state_bit)
{
    float best[2] = {metrics[0], metrics[TRELLIS_STATES - 1]};
    UNROLLED
    for (int state = 1; state < TRELLIS_STATES - 1; state++)
        best[state >> state_bit & 1] = fmaxf(best[state >> state_bit & 1], metrics[state]);
    return best[1] - best[0];
}

__device__ void decide_by_trellis(const detector_stage &stage)
{
    __shared__ tile shared;
    const int first_segment = static_cast<int>(blockIdx.x) * TILE_SEGMENTS;
    const struct detector_slot block = block_from(stage.block, first_segment);
    const int segments = min(TILE_SEGMENTS, stage.segments - first_segment);
    if (segments_for_trellis(block, segments) == 0)
        return;
    correlate(shared, stage.phases, block, segments);

    // Threads beyond the block's end repeat its last segment, since a shuffle needs the whole warp.
    const int run = static_cast<int>(threadIdx.x) / RUN_THREADS;
    const int segment = 1 + min(run, segments - 1);
    butterfly<struct survivor> survivors = {};
    butterfly<float> differences[TRELLIS_KEPT_STEPS];
    run_forwards<-TRELLIS_WARM_UP_BITS, SEGMENT_BITS>(shared, block.params, segment - 1, survivors,
                                                      differences);
    run_forwards<0, SEGMENT_BITS>(shared, block.params, segment, survivors, differences);
    butterfly<float> metrics = run_forwards<SEGMENT_BITS, TRELLIS_TAIL_BITS>(
        shared, block.params, segment + 1, survivors, differences);
    __syncthreads(); // the metrics take the correlations' place

    UNROLLED
    for (int step = TRELLIS_KEPT_STEPS - 1; step >= 0; step--) {
        if (step < SEGMENT_BITS && step % STATE_BITS == FIRST_OUTPUT_STEP) {
            shared.metrics[run][step / STATE_BITS][kept_state(step)] = metrics.kept;
            shared.metrics[run][step / STATE_BITS][kept_state(step) ^ 1] = metrics.swapped;
        }
        if (step > FIRST_OUTPUT_STEP)
            metrics = step_backwards(step, metrics, differences[step]);
    }
    __syncwarp();

    const float *own = shared.metrics[run][threadIdx.x % RUN_THREADS];
    if (run < segments && block.params[segment].window_bits == WINDOW_OF_TRELLIS)
        reinterpret_cast<float4 *>(block.soft)[threadIdx.x] = {
            soft_bit_of(own, 3), soft_bit_of(own, 2), soft_bit_of(own, 1), soft_bit_of(own, 0)};
}

} // namespace

void queue_trellis(launch_list &queue, const detector_stage &stage)
{
    queue.run<decide_by_trellis, THREADS, BLOCKS_PER_SM>(blocks_for(stage.segments, TILE_SEGMENTS),
                                                         stage);
}
