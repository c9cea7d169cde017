// The blanker and the notch of dsp/interference/. A warp measures and blanks each segment, and a
// block of threads analyses each of the notch's blocks, with the CPU's own code.
//
// A block's analysis needs nothing from the others. Whether it is needed depends on the probes
// before it, and what is removed on the verdicts before it. So a job takes three passes: the
// probes, the blocks after those, and the subtraction. On a clean link the last two find nothing to
// do.
#include "gpu/interference/canceller.cuh"

#include <algorithm>
#include <cfloat>

#include "gpu/base/fft.cuh"

#include "dsp/base/lanes.h"
#include "dsp/interference/workspace.h"

constexpr int THREADS = SLICES;
constexpr int WARPS = THREADS / WARP;
// About three for each of a large GPU's processors. It is odd, so that the probes are spread
// evenly.
constexpr int64_t MOST_WORKSPACES = 395;

// ---- What dsp/interference/workspace.h leaves to the CPU or the GPU

#define GROUP_STEP     KERNEL_INLINE
#define GROUP_FUNCTION static __device__ __noinline__
// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot take them
#define FOR_ITEMS(item, count) for (int item = thread_index(); item < (count); item += THREADS)
// NOLINTEND(bugprone-macro-parentheses)
#define restrict __restrict__
#define OVERLAP_LOADS      _Pragma("unroll 14") // a block has too few warps to hide their latency
#define FOR_LANES          FOR_ITEMS
#define group_wait         __syncthreads
#define group_sum          block_reduce<THREADS>
#define group_largest(own) block_reduce<THREADS>(own, maximum{})

// The whole transform would not fit in shared memory. So its first pass, by decimation in
// frequency, is made on the way in, and the even and the odd bins take turns.
GROUP_FUNCTION void group_periodogram(notch_workspace *work)
{
    constexpr int HALF = NOTCH_BINS / 2;
    __shared__ complex_float points[HALF];
    const auto sample = [&](int at) {
        const int row = at % SLICE_SAMPLES;
        const int column = ROW_PADDING + at / SLICE_SAMPLES;
        return at < NOTCH_BLOCK_SAMPLES
                   ? complex_of(work->residual.re[row][column], work->residual.im[row][column])
                   : complex_float{};
    };
    for (int odd = 0; odd < 2; odd++) {
        __syncthreads();
#pragma unroll 8 // so that the loads overlap
        FOR_ITEMS (at, HALF) {
            const complex_float early = sample(at);
            const complex_float late = sample(at + HALF);
            points[at] = odd ? (early - late) * unit_phasor(static_cast<float>(-at) / NOTCH_BINS)
                             : early + late;
        }
        block_fft<THREADS>(points, HALF);
        FOR_ITEMS (bin, HALF)
            work->periodogram[2 * bin + odd] = power_of(points[place_of_bin(bin, HALF)]);
    }
    __syncthreads();
}

#include "dsp/interference/line_test_kernels.h"

namespace
{

// ---- The blanker: a warp takes a segment, and a lane one bit

using bit_samples = complex_float[SAMPLES_PER_BIT];

__device__ complex_float *own_bit(const device_canceller &stage, int64_t segment, int sample)
{
    return &stage.input.samples[segment * SEGMENT_SAMPLES +
                                int64_t{lane_index()} * SAMPLES_PER_BIT + sample];
}

__device__ segment_level measure_level(const device_canceller &stage, int64_t segment)
{
    float powers[SAMPLES_PER_BIT];
    float power = 0;
    float greatest = 0;
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        powers[i] = power_of(*own_bit(stage, segment, i));
        power += powers[i] / SAMPLES_PER_BIT;
        greatest = fmaxf(greatest, powers[i]);
    }
    int below = 0;
    for (int other = 0; other < HALF_SEGMENT_BITS; other++)
        below += from_lane(power, lane_index() ^ other) < power;
    const float quartile =
        warp_reduce(below <= BITS_BELOW_QUARTILE ? power : 0, HALF_SEGMENT_BITS, maximum{});
    const float mean = warp_reduce(power) / SEGMENT_BITS;
    float squares = 0;
    for (const float one : powers)
        squares += squared(one / (mean + FLT_MIN) - 1);
    return {{from_lane(quartile, 0), from_lane(quartile, HALF_SEGMENT_BITS)},
            warp_reduce(fmaxf(greatest / BLANKED_SAMPLE_RATIO, power / BLANKED_BIT_RATIO), WARP,
                        maximum{}),
            mean,
            mean * sqrtf(warp_reduce(squares) / SEGMENT_SAMPLES)};
}

// `levels` is indexed by segment, and read between `first` and `last`. Returns true if the segment
// may have changed.
__device__ bool blank_segment(const device_canceller &stage, device_ring<segment_level> levels,
                              int64_t segment, int64_t first, int64_t last, float least_level = 0)
{
    __shared__ complex_float pulses_of_warps[WARPS][SEGMENT_SAMPLES];
    const float level =
        fmaxf(blanker_level(levels.items, levels.mask, segment, first, last), least_level);
    if (levels[segment].clear_above <= level)
        return false;

    complex_float *pulses = pulses_of_warps[warp_index()];
    complex_float *own_pulse = &pulses[ptrdiff_t{lane_index()} * SAMPLES_PER_BIT];
    bit_samples samples;
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        samples[i] = *own_bit(stage, segment, i);
    blanker_pick_pulse(samples, level, own_pulse);
    __syncwarp();
    const bool is_harmful = warp_reduce(blanker_harm(pulses, lane_index(), &stage.filter)) > 0;
    int blanked = 0;
    for (int i = 0; is_harmful && i < SAMPLES_PER_BIT; i++) {
        if (power_of(own_pulse[i]) > 0) {
            *own_bit(stage, segment, i) = {};
            blanked++;
        }
    }
    blanked = warp_reduce(blanked);
    if (lane_index() == 0)
        atomicAdd(&stage.removal->blanked_samples, static_cast<double>(blanked));
    return true;
}

__device__ void measure_segments(const device_canceller &stage)
{
    const int64_t segment = stage.measured.first + item_index(WARP);
    if (segment >= stage.measured.end)
        return;
    const segment_level level = measure_level(stage, segment);
    if (lane_index() == 0)
        stage.levels[segment] = level;
    if (item_index(1) == 0)
        stage.removal->blanked_samples = stage.removal->notched_samples = 0;
}

// Other warps read a segment's quartiles meanwhile, so those stay as they are.
__device__ void blank_segments(const device_canceller &stage)
{
    const int64_t segment = stage.blanked.first + item_index(WARP);
    if (segment >= stage.blanked.end ||
        !blank_segment(stage, stage.levels, segment, 0, stage.measured.end - 1))
        return;
    const segment_level level = measure_level(stage, segment);
    if (lane_index() == 0) {
        stage.levels[segment].mean = level.mean;
        stage.levels[segment].deviation = level.deviation;
    }
}

// ---- The notch

// A warp takes each block, and a lane one segment.
__device__ void start_blocks(const device_canceller &stage)
{
    static_assert(NOTCH_BLOCK_SEGMENTS == WARP);
    const int64_t block = stage.blocks.first + item_index(WARP);
    if (block >= stage.blocks.end)
        return;
    const segment_level own = stage.levels[block * NOTCH_BLOCK_SEGMENTS + lane_index()];
    const block_level level = {warp_reduce(own.deviation / NOTCH_BLOCK_SEGMENTS),
                               warp_reduce(own.mean / NOTCH_BLOCK_SEGMENTS)};
    if (lane_index() > 0)
        return;
    stage.history.levels[block] = level;
    block_lines &found = stage.history.blocks[block];
    found = {};
    found.afc_offset_bit_rates =
        stage.input.afc_offset_bit_rates(block * NOTCH_BLOCK_SEGMENTS + NOTCH_BLOCK_SEGMENTS / 2);
}

struct analysis_pass : device_canceller {
    bool takes_probes;
};

__device__ void analyse_blocks(const analysis_pass &stage)
{
    const bool takes_probes = stage.takes_probes;
    notch_workspace *work = &stage.workspaces[blockIdx.x];
    for (int64_t block = stage.blocks.first + blockIdx.x; block < stage.blocks.end;
         block += stage.workspace_count) {
        const float power = stage.history.levels[block].power;
        if (power <= FLT_MIN || notch_is_probe(&stage.history, block) != takes_probes)
            continue;
        const int age = thread_index();
        if (!takes_probes &&
            !group_sum(static_cast<int>(age > 0 && age < NOTCH_MEMORY_BLOCKS &&
                                        notch_raises_alert(&stage.history, block - age))))
            continue;
        __syncthreads();
        const float scale = 1 / sqrtf(power);
        for (int row = 0; row < SLICE_SAMPLES; row++) {
            const complex_float sample =
                stage.input.samples[(block * SLICES + thread_index()) * SLICE_SAMPLES + row];
            work->residual.re[row][ROW_PADDING + thread_index()] = scale * sample.re;
            work->residual.im[row][ROW_PADDING + thread_index()] = scale * sample.im;
        }
        block_lines found = {};
        found.afc_offset_bit_rates = stage.history.blocks[block].afc_offset_bit_rates;
        analyse_block(work, stage.tables, power, stage.envelopes[block - stage.blocks.first],
                      &found);
        __syncthreads();
        if (thread_index() == 0)
            stage.history.blocks[block] = found;
    }
}

// A thread takes each slice.
__device__ void subtract_lines(const device_canceller &stage, int64_t block, unsigned removed)
{
    float re[SLICE_SAMPLES] = {};
    float im[SLICE_SAMPLES] = {};
    const block_lines &found = stage.history.blocks[block];
    for (int line = 0; line < found.count; line++)
        if (removed >> line & 1)
            add_to_slices(found.lines[line].chirp,
                          &stage.envelopes[block - stage.blocks.first][line], thread_index(),
                          sqrtf(stage.history.levels[block].power), 1, re, im, 1);
    for (int row = 0; row < SLICE_SAMPLES; row++) {
        complex_float &sample =
            stage.input.samples[(block * SLICES + thread_index()) * SLICE_SAMPLES + row];
        if (sample.re != 0 || sample.im != 0)
            sample = sample - complex_of(re[row], im[row]);
    }
}

__device__ void notch_blocks(const device_canceller &stage)
{
    __shared__ segment_level levels[NOTCH_BLOCK_SEGMENTS];
    const int64_t block = stage.blocks.first + blockIdx.x;
    const block_lines &found = stage.history.blocks[block];
    const int line = thread_index();
    if (found.count == 0 && block + 1 < stage.blocks.end)
        return;
    const unsigned removed = group_sum(
        line < found.count && notch_removes(&stage.history, block, line) ? 1U << line : 0);
    if (thread_index() == 0 && block + 1 == stage.blocks.end) {
        stage.removal->latest = found;
        stage.removal->removed_lines = removed;
    }
    if (!removed)
        return;
    if (thread_index() == 0)
        atomicAdd(&stage.removal->notched_samples, double{NOTCH_BLOCK_SAMPLES});
    subtract_lines(stage, block, removed);
    if (!stage.settings.blanks)
        return;

    const int64_t first = block * NOTCH_BLOCK_SEGMENTS;
    __syncthreads();
    for (int at = warp_index(); at < NOTCH_BLOCK_SEGMENTS; at += WARPS) {
        const segment_level level = measure_level(stage, first + at);
        if (lane_index() == 0)
            levels[at] = level;
    }
    __syncthreads();
    const int64_t last = first + NOTCH_BLOCK_SEGMENTS - 1;
    for (int64_t segment = first + warp_index(); segment <= last; segment += WARPS) {
        const bool is_at_edge = lane_index() == blanker_edge_bit(segment, first, last);
        float power = 0;
        for (int i = 0; is_at_edge && i < SAMPLES_PER_BIT; i++)
            power += power_of(*own_bit(stage, segment, i)) / SAMPLES_PER_BIT;
        blank_segment(stage, {levels, NOTCH_BLOCK_SEGMENTS - 1}, segment, first, last,
                      warp_reduce(power));
    }
}

} // namespace

baseband device_canceller::design(const canceller_settings &wanted, const baseband &longest,
                                  device_resources &resources)
{
    settings = wanted;
    baseband output = advance(longest);
    output.items.end += NOTCH_BLOCK_SAMPLES; // another job may complete one more block
    const auto made = std::make_unique<notch_design>();
    notch_design_make(made.get(), &settings);
    tables = resources.allocate(1, made.get());
    filter = made->filter;
    const int64_t most_blocks = blocks.count() + 1;
    workspace_count = static_cast<int>(std::min(most_blocks, MOST_WORKSPACES));
    workspaces = resources.allocate<notch_workspace>(workspace_count);
    envelopes = resources.allocate<line_envelope[MAX_LINES]>(most_blocks);
    return output;
}

void device_canceller::lay_out(arena &arena)
{
    removal = arena.take<struct removal>(1);
    arena.take(levels, measured.count() + int64_t{2} * CANCELLER_LAG_SEGMENTS);
    // A probe at the far end of the memory was chosen by the level of two blocks before it.
    arena.take(history.levels, blocks.count() + NOTCH_MEMORY_BLOCKS + 4);
    arena.take(history.blocks, blocks.count() + NOTCH_MEMORY_BLOCKS + 4);
}

void device_canceller::queue(launch_list &queue) const
{
    queue.run<measure_segments, THREADS>(blocks_for(measured.count(), WARPS), *this);
    if (settings.blanks)
        queue.run<blank_segments, THREADS>(blocks_for(blanked.count(), WARPS), *this);
    queue.run<start_blocks, THREADS>(blocks_for(blocks.count(), WARPS), *this);
    for (const bool takes_probes : {true, false})
        queue.run<analyse_blocks, THREADS>(std::min<int64_t>(blocks.count(), workspace_count),
                                           analysis_pass{*this, takes_probes});
    queue.run<notch_blocks, THREADS>(blocks.count(), *this);
}
