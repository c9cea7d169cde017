// Multi-symbol detection (MSD) on a GPU.
//
// MSD correlates a window of N bits with all 2^N waveforms that it could be. The soft bit is the
// best magnitude with the middle bit 1, less the best with it 0. Li, Shan and Gao ("Research on
// Parallel MSD Algorithm Based on GPU", 2016) do that directly, as gpu/bench/baseline_kernel.cuh
// does. This kernel gets the same numbers, to half precision, by the factoring in
// dsp/pcmfm/msd_core.h: each bit is correlated once with 8 short patterns, and every window's sums
// are built from those.
//
// A warp walks along two rows of segments at once, without waiting for any other warp. Its threads
// each decide one bit of both rows' segments, in the two halves of FP16 pairs. For each two
// segments the warp takes three steps:
//
// 1. It builds the next ones' reference waveforms, from their carriers and modulation indices.
// 2. Each thread correlates its bits with the 8 patterns, into shared memory. These bits lie N / 2
//    ahead of those being decided, and the overlap is carried on, so none is correlated twice.
// 3. Each thread searches the 2^N candidates of the windows around its bits, in registers.
//
// The arithmetic of the last two steps is in msd_window.cuh.
//
// A window's *reach* is the N / 2 bits on either side of its middle.
#include "gpu/pcmfm/detectors.cuh"
#include "gpu/pcmfm/msd_window.cuh"

namespace
{

constexpr int WARPS = 4;
constexpr int THREADS = WARPS * SEGMENT_BITS;
constexpr int LONGEST_ROW_SEGMENTS = WARP / 2; // two are the most that segments_for_trellis takes
// Indexed by the longest reach: as many blocks as leave a thread the registers that its search
// needs.
constexpr int BLOCKS_PER_SM[1 + MSD_MAX_REACH] = {6, 6, 5, 4, 2, 2};

// A warp's shared memory.
template <int REACH> struct warp_memory {
    paired_references references[2]; // segments take them by turns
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
// 32 of them. The spare lanes repeat the last two.
class reference_builder
{
  public:
    __device__ reference_builder(const struct reference_phases *phases, int lane)
        : first_(min(SHARE * lane, USED_PHASORS / SHARE * SHARE))
    {
        UNROLLED
        for (int i = 0; i < SHARE; i++) {
            radians_per_carrier_[i] = 2 * PI_F * phases->cycles_per_carrier[first_ + i];
            radians_per_index_[i] = 2 * PI_F * phases->cycles_per_index[first_ + i];
        }
    }

    __device__ void build(halves<signal_params> signals, paired_references &references) const
    {
        UNROLLED
        for (int i = 0; i < SHARE; i++) {
            const complex_float low = phasor_for(signals.low, i),
                                high = phasor_for(signals.high, i);
            references.of[first_ + i] = {pair_of(low.re, high.re), pair_of(low.im, high.im)};
        }
    }

  private:
    __device__ complex_float phasor_for(struct signal_params signal, int i) const
    {
        return quick_phasor(radians_per_carrier_[i] * signal.carrier_cycles_per_bit +
                            radians_per_index_[i] * signal.mod_index);
    }

    static constexpr int SHARE = 2;
    int first_;
    float radians_per_carrier_[SHARE], radians_per_index_[SHARE];
};

// Step 2 begins by moving the correlated bits on by a segment. A thread moves only what it stored
// itself, so it need not wait for the others.
template <int BITS> __device__ void carry_overlap(correlated_bits<BITS> &bits, int at)
{
    if (at < SEGMENT_BITS)
        return;
    UNROLLED
    for (two_patterns *row : bits.patterns)
        row[at - SEGMENT_BITS] = row[at];
    bits.sizes[at - SEGMENT_BITS] = bits.sizes[at];
}

// Step 3. The search is unrolled for each reach, and this picks one. A whole warp takes the same
// branch.
template <int REACH, int BITS>
__device__ halves<float> soft_bits_at(int window_bits, const correlated_bits<BITS> &bits,
                                      int middle, const paired_references &references)
{
    if constexpr (REACH > 0)
        if (window_bits / 2 < REACH)
            return soft_bits_at<REACH - 1>(window_bits, bits, middle, references);
    const float outermost_weight = REACH == 1 ? msd_outermost_weight(window_bits) : 1;
    return msd_window<REACH, BITS>(bits, middle, references, outermost_weight).soft_bits();
}

// Takes step 3 with the low segment's window, and again if the high one has another.
template <int REACH>
__device__ void decide_segments(const warp_memory<REACH> &shared, int turn,
                                halves<int> windows_bits, halves<float *> soft)
{
#pragma unroll 1
    for (int window_bits = windows_bits.low;; window_bits = windows_bits.high) {
        if (window_bits != WINDOW_OF_TRELLIS) {
            const halves<float> found = soft_bits_at<REACH>(
                window_bits, shared.bits, REACH + lane_index(), shared.references[turn]);
            if (window_bits == windows_bits.low)
                *soft.low = found.low;
            if (window_bits == windows_bits.high)
                *soft.high = found.high;
        }
        if (window_bits == windows_bits.high)
            return;
    }
}

struct msd_stage : detector_stage {
    int warps; // which share out the segments
};

template <int REACH> __device__ void decide_by_msd(const msd_stage &stage)
{
    __shared__ warp_memory<REACH> strips[WARPS];
    warp_memory<REACH> &shared = strips[warp_index()];
    const int lane = lane_index();
    const int64_t warp = item_index(WARP), pairs = (stage.segments + 1) / 2;
    const int first = 2 * static_cast<int>(warp * pairs / stage.warps);
    const int own_segments =
        min(2 * static_cast<int>((warp + 1) * pairs / stage.warps), stage.segments) - first;
    const struct detector_slot block = block_from(stage.block, first);
    if (warp >= stage.warps || segments_for_trellis(block, own_segments) == own_segments)
        return;
    // An odd number of segments makes two rows that share one, and both give it the same bits.
    const int gap = own_segments / 2, segments = own_segments - gap;
    const auto signals_at = [&](const struct detector_params *params) {
        return halves<signal_params>{params->signal, params[gap].signal};
    };

    // Segment 0 is the context before a row. Parameters are read a segment early, to hide the wait.
    const reference_builder builder(stage.phases, lane);
    const struct detector_params *params = block.params;
    builder.build(signals_at(params), shared.references[0]);
    halves<signal_params> next_signals = signals_at(params + 1);
    const int ahead = (REACH + lane) / SEGMENT_BITS; // of the segment that this lane correlates
    const struct segment_samples *samples = block.samples + ahead;
#pragma unroll 1 // unrolled, it would outgrow the instruction cache
    for (int segment = 0; segment <= segments; segment++, params++, samples++) {
        const halves<int> windows_bits = {params->window_bits, params[gap].window_bits};
        builder.build(next_signals, shared.references[(segment + 1) & 1]);
        if (segment < segments)
            next_signals = signals_at(params + 2);
        __syncwarp();
        if (segment > 0)
            carry_overlap(shared.bits, 2 * REACH + lane);
        correlate_bit({samples, samples + gap}, (REACH + lane) % SEGMENT_BITS,
                      shared.references[(segment + ahead) & 1], shared.bits, 2 * REACH + lane);
        __syncwarp();
        const int low_bit = (segment - 1) * SEGMENT_BITS + lane;
        const int high_bit = low_bit + gap * SEGMENT_BITS;
        if (segment > 0)
            decide_segments(shared, segment & 1, windows_bits,
                            {&block.soft[low_bit], &block.soft[high_bit]});
        __syncwarp();
    }
}

// A warp correlates one segment more in each row than it decides, so rows should be long. The warps
// fill the GPU a whole number of times, so that none is left to run alone at the end.
int warps_for(int segments, int warps_per_processor)
{
    const int64_t at_once = int64_t{cuda_count_processors()} * warps_per_processor;
    const int64_t waves = blocks_for(segments, at_once * 2 * LONGEST_ROW_SEGMENTS);
    return static_cast<int>(std::min(waves * at_once, blocks_for(segments, 2)));
}

template <int REACH>
void queue_reach(launch_list &queue, int longest_reach, const detector_stage &stage)
{
    if constexpr (REACH > 0)
        if (longest_reach < REACH)
            return queue_reach<REACH - 1>(queue, longest_reach, stage);
    const int warps = warps_for(stage.segments, WARPS * BLOCKS_PER_SM[REACH]);
    queue.run<decide_by_msd<REACH>, THREADS, BLOCKS_PER_SM[REACH]>(blocks_for(warps, WARPS),
                                                                   msd_stage{stage, warps});
}

} // namespace

void queue_msd(launch_list &queue, int longest_window_bits, const detector_stage &stage)
{
    queue_reach<MSD_MAX_REACH>(queue, longest_window_bits / 2, stage);
}
