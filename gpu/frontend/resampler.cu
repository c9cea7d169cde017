// A polyphase resampler, which also converts, removes DC and mixes as it reads. The filter is that
// of dsp/frontend/resampler.c.
//
// The host halves a high rate first. Here one filter does it all: every input counts towards about
// five outputs whatever the ratio, so the work is the same and nothing is stored in between.
//
// A block of threads takes consecutive outputs, and first mixes their inputs into shared memory.
// About as many lanes then share an output as there are inputs for each, so that a warp reads
// neighbouring inputs.
#include "gpu/frontend/resampler.cuh"

#include <algorithm>

#include "gpu/base/reduction.cuh"

#include "dsp/base/lanes.h"

namespace
{

constexpr int THREADS = 256;
constexpr int OUTPUTS_PER_THREAD = 4;
// A tile holds the inputs between a block's outputs, and the filter's length. A filter too long for
// the rest is taken in parts.
constexpr int TILE_SAMPLES = 10 * THREADS;
constexpr int MOST_SPANNED_SAMPLES = 8 * THREADS;

// The samples before the first and from the source's end on are silence.
template <enum iq_format FORMAT>
__device__ void mix_inputs(const resampler_stage &stage, int64_t first, int count,
                           complex_float *tile)
{
    const sample_source &source = stage.source;
    const auto place_of = [&](int64_t sample) {
        return static_cast<int>(minimum{}(maximum{}(sample - first, int64_t{0}), int64_t{count}));
    };
    const int first_heard = place_of(0);
    const int end_heard = place_of(source.end);
    uint64_t phase = static_cast<uint64_t>(first + thread_index()) * stage.nco_step;
#pragma unroll 4 // so that the loads overlap
    for (int at = thread_index(); at < count; at += THREADS, phase += THREADS * stage.nco_step) {
        const uint32_t index = static_cast<uint32_t>(first) + at;
        const complex_float mixed =
            (raw_sample<FORMAT>(source, index) - source.dc[index >> source.dc_shift]) *
            unit_phasor_fixed(phase >> 32);
        tile[at] = at >= first_heard && at < end_heard ? mixed : complex_float{};
    }
}

__device__ void resample(const resampler_stage &stage)
{
    __shared__ complex_float tile[TILE_SAMPLES];
    const int lanes = 1 << stage.lane_shift;
    const int64_t first = stage.items.first + int64_t{blockIdx.x} * stage.block_outputs;
    const auto count =
        static_cast<unsigned>(minimum{}(stage.items.end - first, int64_t{stage.block_outputs}));
    const auto first_position =
        static_cast<unsigned __int128>(static_cast<uint64_t>(first)) * stage.step;
    const auto position_of = [&](unsigned output) { // in the tile, of the output's first tap
        return static_cast<uint32_t>(first_position) + output * stage.step;
    };

    const int lane = thread_index() & (lanes - 1);
    const auto output_at = [&](int i) { return (i * THREADS + threadIdx.x) >> stage.lane_shift; };
    const complex_float *inputs[OUTPUTS_PER_THREAD];
    const float2 *taps[OUTPUTS_PER_THREAD];
    UNROLLED
    for (int i = 0; i < OUTPUTS_PER_THREAD; i++) {
        const uint64_t position = position_of(min(output_at(i), count - 1));
        const auto phase = static_cast<int>(
            (static_cast<uint32_t>(position) * uint64_t{stage.phases} + (1U << 31)) >> 32);
        inputs[i] = &tile[(position >> 32) + lane];
        taps[i] = &stage.taps[phase * stage.phase_pairs + lane];
    }
    complex_float sums[OUTPUTS_PER_THREAD] = {};
    for (int done = 0; done < stage.phase_pairs; done += stage.tile_pairs) {
        const int pairs = min(stage.phase_pairs - done, stage.tile_pairs);
        if (done > 0)
            __syncthreads();
        with_format(stage.source.format, [&](auto format) {
            mix_inputs<format.value>(
                stage, static_cast<int64_t>(first_position >> 32) + (1 - stage.reach + 2 * done),
                static_cast<int>(position_of(count - 1) >> 32) + 2 * pairs, tile);
        });
        __syncthreads();
#pragma unroll 1
        for (int pair = 0; pair < pairs; pair += lanes) {
            UNROLLED
            for (int i = 0; i < OUTPUTS_PER_THREAD; i++) {
                const float2 tap = taps[i][done + pair];
                sums[i] += inputs[i][pair + pair] * tap.x;
                sums[i] += inputs[i][pair + pair + lanes] * tap.y;
            }
        }
    }
    for (int gap = 1; gap < lanes; gap *= 2) {
        UNROLLED
        for (complex_float &sum : sums)
            sum += from_lane(sum, lane_index() ^ gap);
    }
    UNROLLED
    for (int i = 0; i < OUTPUTS_PER_THREAD; i++)
        if (lane == 0 && output_at(i) < count)
            stage.outputs[first + output_at(i)] = stage.source.swap_iq ? conjf(sums[i]) : sums[i];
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
    lane_shift = ilogb(std::clamp<double>(exact_ratio, 1, WARP));
    const int lanes = 1 << lane_shift;
    phase_pairs = static_cast<int>(blocks_for(reach, lanes)) * lanes;
    block_outputs = std::min(OUTPUTS_PER_THREAD * THREADS / lanes,
                             1 + static_cast<int>((MOST_SPANNED_SAMPLES - 1) / exact_ratio));
    const int spanned_samples = static_cast<int>((block_outputs - 1) * exact_ratio) + 2;
    tile_pairs = (TILE_SAMPLES - spanned_samples) / (2 * lanes) * lanes;

    // The last phase is the first again, a sample later.
    std::vector<float2> table(size_t{phases + 1} * phase_pairs);
    for (unsigned phase = 0; phase <= phases; phase++) {
        const auto tap_at = [&](unsigned tap) {
            return tap < filter.taps ? filter.response[(tap + 1) * phases - phase] : 0;
        };
        for (int pair = 0; pair < phase_pairs; pair++) {
            const int tap = 2 * pair - pair % lanes;
            table[phase * phase_pairs + pair] = {tap_at(tap), tap_at(tap + lanes)};
        }
    }
    taps = resources.allocate(table.size(), table.data());
    return true;
}

void resampler_stage::queue(launch_list &queue) const
{
    queue.run<resample, THREADS>(blocks_for(items.count(), block_outputs), *this);
}
