// A polyphase resampler, which also converts, removes DC and mixes as it reads. The filter is that
// of dsp/frontend/resampler.c.
//
// The host halves a high rate first. Here one filter does it all: every input counts towards about
// five outputs whatever the ratio, so the work is the same and nothing is stored in between.
//
// A block of threads takes consecutive outputs, and first mixes their inputs into a tile of shared
// memory. A thread then makes each output, or up to a warp of them if the filter is long.
#include "gpu/frontend/resampler.cuh"

#include <algorithm>

#include "gpu/base/reduction.cuh"

#include "dsp/base/lanes.h"

namespace
{

constexpr int THREADS = 256;
constexpr int LOADS_AT_ONCE = 4;
constexpr int TILE_SAMPLES = 2 * LOADS_AT_ONCE * THREADS;
constexpr int QUAD = 4;       // the taps that one load fetches
constexpr int BANK_SHIFT = 4; // 16 samples fill all the banks of shared memory
// A lane for every 4 to 8 inputs an output has 20 to 40 taps, which outweigh its overhead.
constexpr int RATIO_PER_LANE_SHIFT = 2;

// It fills the tile to `count` at least. The samples before the first and from the source's end on
// are silence.
template <enum iq_format FORMAT>
__device__ void mix_inputs(const resampler_stage &stage, int64_t first, int count,
                           complex_float *tile)
{
    const sample_source &source = stage.source;
    const auto place_of = [&](int64_t sample) {
        return static_cast<int>(minimum{}(maximum{}(sample - first, int64_t{0}), int64_t{count}));
    };
    const int first_present = place_of(0);
    const int end_present = place_of(source.end);
    uint64_t phase = static_cast<uint64_t>(first + thread_index()) * stage.nco_step;
#pragma unroll 1
    for (int done = 0; done < count; done += LOADS_AT_ONCE * THREADS) {
        UNROLLED
        for (int i = 0; i < LOADS_AT_ONCE; i++, phase += THREADS * stage.nco_step) {
            const int at = done + i * THREADS + thread_index();
            const uint32_t index = static_cast<uint32_t>(first) + at;
            const complex_float mixed =
                (raw_sample<FORMAT>(source, index) - source.dc[index >> source.dc_shift]) *
                unit_phasor_fixed(phase >> 32);
            tile[at] = mixed * (at >= first_present && at < end_present ? 1.0f : 0.0f);
        }
    }
}

// Adds a lane's next terms to an output. `position` is that of the output's first tap in the tile,
// in units of 2^-32. At a ratio that is a power of two, neighbouring outputs would read the same
// banks. So each begins up to three taps early, on taps of 0.
__device__ complex_float add_terms(const resampler_stage &stage, const complex_float *tile,
                                   uint32_t output, uint64_t position, int first_quad, int quads,
                                   complex_float sum)
{
    const int lanes = 1 << stage.lane_shift;
    const int offset =
        static_cast<int>((output >> stage.skew_shift & stage.skew_mask) << stage.lane_shift) +
        (thread_index() & (lanes - 1));
    const auto phase = static_cast<unsigned>(
        (static_cast<uint32_t>(position) * uint64_t{stage.phases} + (1U << 31)) >> 32);
    const unsigned quad_points = QUAD * lanes * stage.phases;
    const float4 *taps =
        &stage.taps[(offset + 1) * stage.phases - phase + first_quad * quad_points];
    const complex_float *inputs = &tile[static_cast<int>(position >> 32) + offset];
#pragma unroll 1
    for (int quad = 0; quad < quads;
         quad++, taps += quad_points, inputs += ptrdiff_t{QUAD} * lanes) {
        const float4 tap = *taps;
        sum += inputs[0] * tap.x;
        sum += inputs[lanes] * tap.y;
        sum += inputs[ptrdiff_t{2} * lanes] * tap.z;
        sum += inputs[ptrdiff_t{3} * lanes] * tap.w;
    }
    return sum;
}

// A block takes several tiles only if each thread has one output, whose sum it can then carry on.
__device__ void resample(const resampler_stage &stage)
{
    __shared__ complex_float tile[TILE_SAMPLES];
    const int lanes = 1 << stage.lane_shift;
    const int64_t first = stage.items.first + int64_t{blockIdx.x} * stage.block_outputs;
    const auto count =
        static_cast<unsigned>(minimum{}(stage.items.end - first, int64_t{stage.block_outputs}));
    const auto first_position =
        static_cast<unsigned __int128>(static_cast<uint64_t>(first)) * stage.step;
    const auto position_of = [&](unsigned output) {
        return static_cast<uint32_t>(first_position) + output * stage.step;
    };
    const int64_t first_input =
        static_cast<int64_t>(first_position >> 32) + 1 - stage.reach - stage.lead();
    complex_float sum = {};
    for (int done = 0; done < stage.lane_quads; done += stage.tile_quads) {
        const int quads = min(stage.lane_quads - done, stage.tile_quads);
        __syncthreads();
        with_format(stage.source.format, [&](auto format) {
            mix_inputs<format.value>(stage, first_input + int64_t{QUAD} * lanes * done,
                                     static_cast<int>(position_of(count - 1) >> 32) + stage.lead() +
                                         QUAD * lanes * quads,
                                     tile);
        });
        __syncthreads();
#pragma unroll 1
        for (unsigned turn = 0; turn < count; turn += THREADS >> stage.lane_shift) {
            const unsigned wanted = turn + (threadIdx.x >> stage.lane_shift);
            const unsigned own = min(wanted, count - 1);
            const uint32_t output = static_cast<uint32_t>(first) + own;
            sum = add_terms(stage, tile, output, position_of(own), done, quads, sum);
            if (done + quads < stage.lane_quads)
                continue;
            sum = warp_reduce(sum, lanes);
            if (wanted == own && (thread_index() & (lanes - 1)) == 0)
                stage.outputs[output] = stage.source.swap_iq ? conjf(sum) : sum;
            sum = {};
        }
    }
}

// The filter's last point is left out, so that no input beyond the reach has any weight.
std::vector<float4> quads_of(const resampling_filter &filter, const resampler_stage &stage)
{
    const int64_t phases = filter.phases;
    const int64_t lanes = 1 << stage.lane_shift;
    std::vector<float4> quads((QUAD * lanes * stage.lane_quads + stage.lead() + 1) * phases);
    for (size_t at = 0; at < quads.size(); at++) {
        const auto tap = [&](int index) {
            const int64_t point =
                static_cast<int64_t>(at) + (index * lanes - stage.lead()) * phases;
            return point >= 0 && point < filter.taps * phases ? filter.response[point] : 0;
        };
        quads[at] = {tap(0), tap(1), tap(2), tap(3)};
    }
    return quads;
}

} // namespace

bool resampler_stage::design(struct rate_change change, device_resources &resources,
                             struct error *error)
{
    resampling_filter filter;
    if (!resampling_filter_design(&filter, change, error))
        return false;
    const std::unique_ptr<float, void (*)(void *)> response = {filter.response, free};
    const double exact_ratio = change.input_rate / change.output_rate;
    step = llround(ldexp(exact_ratio, 32));
    reach = static_cast<int>(filter.taps / 2);
    phases = filter.phases;

    const int ratio_shift = ilogb(std::max(exact_ratio, 1.0));
    lane_shift = std::clamp(ratio_shift - RATIO_PER_LANE_SHIFT, 0, ilogb(double{WARP}));
    skew_shift = std::max(BANK_SHIFT - ratio_shift, 0);
    skew_mask = (1U << std::max(std::min(ratio_shift, BANK_SHIFT) - lane_shift, 0)) - 1;
    const int quad_samples = QUAD << lane_shift;
    lane_quads = static_cast<int>(blocks_for(2 * reach + lead(), quad_samples));

    tile_quads = std::min(lane_quads, TILE_SAMPLES / 2 / quad_samples);
    const int spare_samples = TILE_SAMPLES - tile_quads * quad_samples - lead() - 1;
    block_outputs = 1 + static_cast<int>(spare_samples / exact_ratio);
    if (tile_quads < lane_quads)
        block_outputs = std::min(block_outputs, THREADS >> lane_shift);
    const std::vector<float4> quads = quads_of(filter, *this);
    taps = resources.allocate(quads.size(), quads.data());
    return true;
}

void resampler_stage::queue(launch_list &queue) const
{
    queue.run<resample, THREADS>(blocks_for(items.count(), block_outputs), *this);
}
