// Multi-symbol detection (MSD) on a GPU.
//
// MSD correlates a window of N bits with all 2^N waveforms that it could be. The soft bit is the
// best magnitude with the middle bit 1, less the best with it 0. Li, Shan and Gao ("Research on
// Parallel MSD Algorithm Based on GPU", 2016) do that directly, as gpu/bench/baseline_kernel.cuh
// does. This kernel gets the same numbers, to half precision, by the factoring in
// dsp/pcmfm/msd_core.h: each bit is correlated once with 8 short patterns, and every window's sums
// are built from those.
//
// A thread decides one bit, a warp one segment of 32, and each warp walks along a row of 8
// segments without waiting for any other. For each segment the warp takes three steps:
//
// 1. It builds the next segment's reference waveforms, from its carrier and modulation index.
// 2. Each thread correlates one bit with the 8 patterns, into shared memory. These bits lie N / 2
//    ahead of those being decided, and the overlap is carried on, so none is correlated twice.
// 3. Each thread searches the 2^N candidates of the window around its bit, in registers and in half
//    precision. That search is in msd_window.cuh.
//
// A window's *reach* is the N / 2 bits on either side of its middle.
#include "gpu/pcmfm/detectors.cuh"
#include "gpu/pcmfm/msd_window.cuh"

namespace
{

constexpr int WARPS = 4;
constexpr int THREADS = WARPS * SEGMENT_BITS;
// A warp correlates one segment more than it decides. Longer rows lose what that saves at the end
// of the launch, when the last warps run alone.
constexpr int WARP_SEGMENTS = 8;
// Indexed by the longest reach: as many blocks as leave a thread the 72, 128 or 168 registers that
// its search needs.
constexpr int BLOCKS_PER_SM[1 + MSD_MAX_REACH] = {7, 7, 7, 7, 4, 3};

// A warp's shared memory.
template <int REACH> struct warp_memory {
    padded_references references[2]; // segments take them by turns
    correlated_bits<REACH + SEGMENT_BITS + REACH> bits;
};

// As lanes_phasor, but by the special-function unit, whose error is far below that of FP16.
__device__ struct complex_lanes quick_phasor(float cycles)
{
#ifdef __CUDA_ARCH__
    return complex_lanes_of(__cosf(6.28318531f * cycles), __sinf(6.28318531f * cycles));
#else
    return lanes_phasor(cycles);
#endif
}

// Step 1: a thread's share of msd_make_references. It makes two phasors, since there are more than
// 32 of them.
class reference_builder
{
  public:
    __device__ reference_builder(const struct reference_phases *phases, int lane)
        : first_(SHARE * lane)
    {
        UNROLLED
        for (int i = 0; i < SHARE; i++) {
            const int phasor = min(first_ + i, PHASORS - 1);
            cycles_per_carrier_[i] = phases->cycles_per_carrier[phasor];
            cycles_per_index_[i] = phases->cycles_per_index[phasor];
        }
    }

    __device__ void build(struct signal_params signal, padded_references &references) const
    {
        if (first_ >= USED_PHASORS)
            return;
        UNROLLED
        for (int i = 0; i < SHARE; i++) {
            const struct complex_lanes phasor =
                quick_phasor(fmaf(cycles_per_carrier_[i], signal.carrier_cycles_per_bit,
                                  cycles_per_index_[i] * signal.mod_index));
            references.re[first_ + i] = phasor.re;
            references.im[first_ + i] = phasor.im;
        }
    }

  private:
    static constexpr int SHARE = 2;
    int first_;
    float cycles_per_carrier_[SHARE];
    float cycles_per_index_[SHARE];
};

// Step 2: moves the correlated bits on by a segment, so that they are those around `segment`.
template <int REACH>
__device__ void correlate_next_bits(warp_memory<REACH> &shared,
                                    const struct segment_samples *samples, int segment, int lane)
{
    const int from = segment + (REACH + lane) / SEGMENT_BITS;
    float parts[2 * PATTERNS];
    msd_correlate(&samples[from], (REACH + lane) % SEGMENT_BITS, &shared.references[from & 1],
                  parts, 1);

    // A thread moves only what it stored itself, so it need not wait for the others.
    const int at = 2 * REACH + lane;
    if (at >= SEGMENT_BITS && segment > 0) {
        shared.bits.re[at - SEGMENT_BITS] = shared.bits.re[at];
        shared.bits.im[at - SEGMENT_BITS] = shared.bits.im[at];
        shared.bits.sizes[at - SEGMENT_BITS] = shared.bits.sizes[at];
    }
    store_bit(shared.bits, at, parts);
}

// Step 3. The search is unrolled for each reach, and this picks the segment's. A whole warp takes
// the same branch.
template <int REACH, int BITS>
__device__ float soft_bit_at(int window_bits, const correlated_bits<BITS> &bits, int middle,
                             const struct references &references)
{
    if constexpr (REACH > 0)
        if (window_bits / 2 < REACH)
            return soft_bit_at<REACH - 1>(window_bits, bits, middle, references);
    const float weight = REACH == 1 ? msd_outermost_weight(window_bits) : 1;
    const float *re = &references.re[ADVANCE_PHASORS];
    const float *im = &references.im[ADVANCE_PHASORS];
    return window_soft_bit<REACH>(
        bits, middle,
        {pair_of(weight * re[0], weight * re[1]), pair_of(weight * im[0], weight * im[1])});
}

template <int LONGEST_REACH> __device__ void decide_by_msd(const detector_stage &stage)
{
    __shared__ warp_memory<LONGEST_REACH> strips[WARPS];
    const int warp = static_cast<int>(threadIdx.x / SEGMENT_BITS);
    const int lane = static_cast<int>(threadIdx.x % SEGMENT_BITS);
    warp_memory<LONGEST_REACH> &shared = strips[warp];
    const int first_segment = (static_cast<int>(blockIdx.x) * WARPS + warp) * WARP_SEGMENTS;
    if (first_segment >= stage.segments)
        return;
    const struct detector_slot block = block_from(stage.block, first_segment);
    const int segments = min(WARP_SEGMENTS, stage.segments - first_segment);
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
            block.soft[(segment - 1) * SEGMENT_BITS + lane] = soft_bit_at<LONGEST_REACH>(
                window_bits, shared.bits, LONGEST_REACH + lane, shared.references[segment & 1]);
        __syncwarp();
    }
}

template <int REACH>
void queue_reach(launch_list &queue, int longest_reach, const detector_stage &stage)
{
    if constexpr (REACH > 0)
        if (longest_reach < REACH)
            return queue_reach<REACH - 1>(queue, longest_reach, stage);
    queue.run<decide_by_msd<REACH>, THREADS, BLOCKS_PER_SM[REACH]>(
        blocks_for(stage.segments, int64_t{WARPS} * WARP_SEGMENTS), stage);
}

} // namespace

void queue_msd(launch_list &queue, int longest_window_bits, const detector_stage &stage)
{
    queue_reach<MSD_MAX_REACH>(queue, longest_window_bits / 2, stage);
}
