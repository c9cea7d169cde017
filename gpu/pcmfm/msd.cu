// Multi-symbol detection (MSD) on a GPU.
//
// MSD correlates a window of N bits with all 2^N waveforms that it could be. The soft bit is the
// best magnitude with the middle bit 1, less the best with it 0. Li, Shan and Gao ("Research on
// Parallel MSD Algorithm Based on GPU", 2016) do that directly, as gpu/bench/baseline_kernel.cuh
// does. This kernel gets the same numbers, to half precision, by the factoring in
// dsp/pcmfm/msd_core.h: each bit is correlated once with 8 short patterns, and every window's sums
// are built from those.
//
// A thread decides one bit, a warp one segment of 32, and each warp walks along a row of
// segments without waiting for any other. For each segment the warp takes three steps:
//
// 1. It builds the next segment's reference waveforms, from its carrier and modulation index.
// 2. Each thread correlates one bit with the 8 patterns, into shared memory. These bits lie N / 2
//    ahead of those being decided, and the overlap is carried on, so none is correlated twice.
// 3. Each thread searches the 2^N candidates of the window around its bit, in registers. That
//    search is in msd_window.cuh.
//
// A window's *reach* is the N / 2 bits on either side of its middle.
#include "gpu/pcmfm/detectors.cuh"
#include "gpu/pcmfm/msd_window.cuh"

namespace
{

constexpr int WARPS = 4;
constexpr int THREADS = WARPS * SEGMENT_BITS;
constexpr int LONGEST_ROW_SEGMENTS = 12; // on an H200, from 6 to 32 were within 2 % of this
// Indexed by the longest reach: as many blocks as leave a thread the 72 to 255 registers that
// its search needs.
constexpr int BLOCKS_PER_SM[1 + MSD_MAX_REACH] = {7, 7, 7, 6, 3, 2};

// A warp's shared memory.
template <int REACH> struct warp_memory {
    half_references references[2]; // segments take them by turns
    correlated_bits<REACH + SEGMENT_BITS + REACH> bits;
};

// Its error is far below that of FP16.
__device__ complex_float quick_phasor(float radians)
{
#ifdef __CUDA_ARCH__
    return {__cosf(radians), __sinf(radians)};
#else
    return {cosf(radians), sinf(radians)};
#endif
}

// Step 1: a thread's share of msd_make_references. It makes two phasors, since there are more than
// 32 of them. The spare lanes repeat the last two, which are the advances.
class reference_builder
{
  public:
    __device__ reference_builder(const struct reference_phases *phases, int lane)
        : first_(min(SHARE * lane, int{HALF_ADVANCE_PHASORS}))
    {
        UNROLLED
        for (int i = 0; i < SHARE; i++) {
            const auto [phasor, sign, cycles] = source_of_half_phasor(first_ + i);
            radians_per_carrier_[i] = 2 * PI_F * sign * phases->cycles_per_carrier[phasor];
            radians_per_index_[i] = 2 * PI_F * sign * phases->cycles_per_index[phasor];
            radians_[i] = 2 * PI_F * cycles;
        }
    }

    __device__ void build(struct signal_params signal, half_references &references) const
    {
        complex_float own[SHARE];
        UNROLLED
        for (int i = 0; i < SHARE; i++)
            own[i] = quick_phasor(fmaf(radians_per_carrier_[i], signal.carrier_cycles_per_bit,
                                       fmaf(radians_per_index_[i], signal.mod_index, radians_[i])));
        UNROLLED
        for (int i = 0; i < SHARE; i++)
            references.of[first_ + i] = pair_of(own[i].re, own[i].im);
        if (first_ == HALF_ADVANCE_PHASORS)
            references.advance = advance_pairs_of(own[0], own[1]);
    }

  private:
    static constexpr int SHARE = 2;
    static_assert(HALF_ADVANCE_PHASORS % SHARE == 0);
    int first_;
    float radians_per_carrier_[SHARE], radians_per_index_[SHARE], radians_[SHARE];
};

// Step 2: moves the correlated bits on by a segment, so that they are those around `segment`.
template <int REACH>
__device__ void correlate_next_bits(warp_memory<REACH> &shared,
                                    const struct segment_samples *samples, int segment, int lane)
{
    // A thread moves only what it stored itself, so it need not wait for the others.
    const int at = 2 * REACH + lane;
    if (at >= SEGMENT_BITS && segment > 0) {
        shared.bits.re[at - SEGMENT_BITS] = shared.bits.re[at];
        shared.bits.im[at - SEGMENT_BITS] = shared.bits.im[at];
        shared.bits.sizes[at - SEGMENT_BITS] = shared.bits.sizes[at];
    }
    const int from = segment + (REACH + lane) / SEGMENT_BITS;
    correlate_bit(samples[from], (REACH + lane) % SEGMENT_BITS, shared.references[from & 1],
                  shared.bits, at);
}

// Step 3. The search is unrolled for each reach, and this picks the segment's. A whole warp takes
// the same branch.
template <int REACH, int BITS>
__device__ float soft_bit_at(int window_bits, const correlated_bits<BITS> &bits, int middle,
                             advance_pairs advance)
{
    if constexpr (REACH > 0)
        if (window_bits / 2 < REACH)
            return soft_bit_at<REACH - 1>(window_bits, bits, middle, advance);
    return window_soft_bit<REACH>(bits, middle, advance,
                                  REACH == 1 ? msd_outermost_weight(window_bits) : 1);
}

struct msd_stage : detector_stage {
    int row_segments; // for each warp
};

template <int LONGEST_REACH> __device__ void decide_by_msd(const msd_stage &stage)
{
    __shared__ warp_memory<LONGEST_REACH> strips[WARPS];
    const int warp = static_cast<int>(threadIdx.x / SEGMENT_BITS);
    const int lane = static_cast<int>(threadIdx.x % SEGMENT_BITS);
    warp_memory<LONGEST_REACH> &shared = strips[warp];
    const int first_segment = (static_cast<int>(blockIdx.x) * WARPS + warp) * stage.row_segments;
    if (first_segment >= stage.segments)
        return;
    const struct detector_slot block = block_from(stage.block, first_segment);
    const int segments = min(stage.row_segments, stage.segments - first_segment);
    if (segments_for_trellis(block, segments) == segments)
        return;

    // Segment 0 is the context before the strip. Parameters are read a segment early, to hide the
    // wait.
    const reference_builder builder(stage.phases, lane);
    builder.build(block.params[0].signal, shared.references[0]);
    struct signal_params next_signal = block.params[1].signal;
#pragma unroll 1 // unrolled, it would outgrow the instruction cache
    for (int segment = 0; segment <= segments; segment++) {
        const int window_bits = block.params[segment].window_bits;
        builder.build(next_signal, shared.references[(segment + 1) & 1]);
        next_signal = block.params[min(segment + 2, segments + 1)].signal;
        __syncwarp();
        correlate_next_bits(shared, block.samples, segment, lane);
        __syncwarp();
        if (segment > 0 && window_bits != WINDOW_OF_TRELLIS)
            block.soft[(segment - 1) * SEGMENT_BITS + lane] =
                soft_bit_at<LONGEST_REACH>(window_bits, shared.bits, LONGEST_REACH + lane,
                                           shared.references[segment & 1].advance);
        __syncwarp();
    }
}

// A warp correlates one segment more than it decides, so rows should be long. They are cut so that
// the warps fill the GPU a whole number of times, and none is left to run alone at the end.
int row_segments_for(int segments, int warps_per_processor)
{
    const int64_t warps = int64_t{cuda_count_processors()} * warps_per_processor;
    const int64_t waves = blocks_for(segments, warps * LONGEST_ROW_SEGMENTS);
    return static_cast<int>(blocks_for(segments, warps * waves));
}

template <int REACH>
void queue_reach(launch_list &queue, int longest_reach, const detector_stage &stage)
{
    if constexpr (REACH > 0)
        if (longest_reach < REACH)
            return queue_reach<REACH - 1>(queue, longest_reach, stage);
    const int row_segments = row_segments_for(stage.segments, WARPS * BLOCKS_PER_SM[REACH]);
    queue.run<decide_by_msd<REACH>, THREADS, BLOCKS_PER_SM[REACH]>(
        blocks_for(stage.segments, int64_t{WARPS} * row_segments), msd_stage{stage, row_segments});
}

} // namespace

void queue_msd(launch_list &queue, int longest_window_bits, const detector_stage &stage)
{
    queue_reach<MSD_MAX_REACH>(queue, longest_window_bits / 2, stage);
}
