// A thread for each bit, and a warp for each strip of segments, which it walks without waiting for
// any other warp. It correlates a window's reach ahead of the segment that it decides, and carries
// the overlap on to the next, so within a strip no bit is correlated twice.
#include "gpu/base/launch.cuh"
#include "gpu/pcmfm/msd_window.cuh"
#include "gpu/pcmfm/tile.cuh"

namespace
{

constexpr int WARPS = 4;
constexpr int THREADS = WARPS * SEGMENT_BITS;
// A strip correlates one segment more than it decides. Longer ones lose what that saves at the end
// of the launch, when the last warps run alone.
constexpr int STRIP_SEGMENTS = 8;
// By the longest reach: as many as leave a thread the registers for its trees, 72, 128 or 168.
constexpr int BLOCKS_PER_SM[1 + MSD_MAX_REACH] = {7, 7, 7, 7, 4, 3};

// A warp's shared memory.
template <int REACH> struct strip {
    padded_references references[2]; // segments take them by turns
    correlated_bits<REACH + SEGMENT_BITS + REACH> bits;
};

// As lanes_phasor, but by the special-function unit, whose error is far below a half's.
__device__ struct complex_lanes quick_phasor(float cycles)
{
#ifdef __CUDA_ARCH__
    return complex_lanes_of(__cosf(6.28318531f * cycles), __sinf(6.28318531f * cycles));
#else
    return lanes_phasor(cycles);
#endif
}

// A thread's share of msd_tune: two phasors, since there are more of them than threads in a warp.
class Tuner
{
  public:
    __device__ Tuner(const struct reference_phases *waveform, int lane) : first_(SHARE * lane)
    {
        UNROLLED
        for (int i = 0; i < SHARE; i++) {
            const int phasor = min(first_ + i, PHASORS - 1);
            cycles_per_carrier_[i] = waveform->cycles_per_carrier[phasor];
            cycles_per_index_[i] = waveform->cycles_per_index[phasor];
        }
    }

    __device__ void tune(struct signal_params signal, padded_references &references) const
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

// Moves the bits on by a segment, so that they are those around `segment`.
template <int REACH>
__device__ void advance(strip<REACH> &shared, const struct segment_samples *samples, int segment,
                        int lane)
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

// A whole warp takes the same branch.
template <int REACH, int BITS>
__device__ float margin_at(int reach, const correlated_bits<BITS> &bits, int middle,
                           const struct references &references)
{
    if constexpr (REACH > 0)
        if (reach < REACH)
            return margin_at<REACH - 1>(reach, bits, middle, references);
    return window_margin<REACH>(
        bits, middle,
        {pair_of(references.re[TURN_PHASORS], references.re[TURN_PHASORS + 1]),
         pair_of(references.im[TURN_PHASORS], references.im[TURN_PHASORS + 1])});
}

template <int LONGEST_REACH>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM[LONGEST_REACH])
    decide_by_msd(const struct reference_phases *__restrict__ waveform, struct detector_slot block,
                  int segments)
{
    __shared__ strip<LONGEST_REACH> strips[WARPS];
    const int warp = static_cast<int>(threadIdx.x / SEGMENT_BITS);
    const int lane = static_cast<int>(threadIdx.x % SEGMENT_BITS);
    strip<LONGEST_REACH> &shared = strips[warp];
    const int first_segment = (static_cast<int>(blockIdx.x) * WARPS + warp) * STRIP_SEGMENTS;
    if (first_segment >= segments)
        return;
    block = block_from(block, first_segment);
    segments = min(STRIP_SEGMENTS, segments - first_segment);
    if (segments_for_trellis(block, segments) == segments)
        return;

    // Segment 0 is the context before the strip. Plans are read a segment early, to hide the wait.
    const Tuner tuner(waveform, lane);
    tuner.tune(block.params[0].signal, shared.references[0]);
    struct signal_params next_tuning = block.params[1].signal;
    ROLLED
    for (int segment = 0; segment <= segments; segment++) {
        const int window_bits = block.params[segment].window_bits;
        tuner.tune(next_tuning, shared.references[(segment + 1) & 1]);
        next_tuning = block.params[min(segment + 2, segments + 1)].signal;
        __syncwarp();
        advance(shared, block.samples, segment, lane);
        __syncwarp();
        if (segment > 0 && window_bits != WINDOW_OF_TRELLIS)
            block.soft[(segment - 1) * SEGMENT_BITS + lane] = margin_at<LONGEST_REACH>(
                window_bits / 2, shared.bits, LONGEST_REACH + lane, shared.references[segment & 1]);
        __syncwarp();
    }
}

} // namespace

cudaError_t msd_kernel_launch(int longest_window_bits, const struct reference_phases *waveform,
                              struct detector_slot block, size_t segments, cudaStream_t stream)
{
    constexpr decltype(&decide_by_msd<0>) by_reach[1 + MSD_MAX_REACH] = {
        decide_by_msd<0>, decide_by_msd<1>, decide_by_msd<2>,
        decide_by_msd<3>, decide_by_msd<4>, decide_by_msd<5>};
    constexpr size_t BLOCK_SEGMENTS = size_t{WARPS} * STRIP_SEGMENTS;
    const unsigned blocks = (segments + BLOCK_SEGMENTS - 1) / BLOCK_SEGMENTS;
    return launch_kernel(by_reach[longest_window_bits / 2], blocks, THREADS, stream, waveform,
                         block, static_cast<int>(segments));
}
