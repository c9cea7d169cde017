// A polyphase resampler for any ratio, which also converts, removes DC and mixes as it reads. The
// filter is that of dsp/frontend/resampler.c.
//
// The host halves a high rate first. Here the one filter is stretched instead: every input counts
// towards about five outputs whatever the ratio, so the work is the same and nothing is stored in
// between. A thread makes each output, or up to a warp of them if the filter is long.
#include "gpu/frontend/resampler.cuh"

#include <algorithm>

#include "gpu/base/reduction.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int MOST_TAPS_PER_LANE = 32;  // beyond this, loads would lie far apart
constexpr int POINT_FRACTION_BITS = 16; // of the fixed-point index into the response
// The filter is designed for a ratio up to this, and stretched for any greater one. That bounds the
// length of its table.
constexpr double GREATEST_DESIGNED_RATIO = 4;

__host__ __device__ int lanes_per_output(const resampler_stage &stage)
{
    int lanes = 1;
    while (lanes < WARP && 2 * stage.reach > MOST_TAPS_PER_LANE * lanes)
        lanes *= 2;
    return lanes;
}

__device__ complex_float nco_at(const resampler_stage &stage, int64_t sample)
{
    return unit_phasor_fixed(static_cast<uint64_t>(sample) * stage.nco_step >> 32);
}

// Every `stride`-th term of an output, from the `offset`-th on. The NCO is applied by Horner's
// rule, so the loop needs no sine. That leaves the sum at the phase of its last sample.
template <enum iq_format FORMAT>
__device__ complex_float part_of_output(const resampler_stage &stage, int64_t output, int offset,
                                        int stride)
{
    const sample_source &source = stage.source;
    const auto position = static_cast<unsigned __int128>(output) * stage.step;
    const auto centre = static_cast<int64_t>(position >> 32);
    const float fraction = static_cast<float>(static_cast<uint32_t>(position)) * 0x1p-32f;
    const int64_t first = maximum{}(centre + 1 - stage.reach, int64_t{0}) + offset;
    const int64_t end = minimum{}(centre + 1 + stage.reach, source.end);
    const int length = static_cast<int>(maximum{}(end - first, int64_t{0}));

    const auto fixed = [](float points) {
        return __float2uint_rn(points * (1 << POINT_FRACTION_BITS));
    };
    uint32_t point =
        fixed(stage.middle_point + 0.5f +
              (static_cast<float>(first - centre) - fraction) * stage.points_per_input);
    const uint32_t point_step = fixed(static_cast<float>(stride) * stage.points_per_input);
    const complex_float back = nco_at(stage, -stride);
    complex_float sum = {};
    int at = 0;
    for (; at < length; at += stride, point += point_step) {
        const auto index = static_cast<uint32_t>(first + at);
        sum =
            sum * back + (raw_sample<FORMAT>(source, index) - source.dc[index >> source.dc_shift]) *
                             stage.response[point >> POINT_FRACTION_BITS];
    }
    return sum * nco_at(stage, first + at - stride);
}

template <enum iq_format FORMAT>
__global__ void __launch_bounds__(THREADS) resample(const __grid_constant__ resampler_stage stage)
{
    const int lanes = lanes_per_output(stage);
    const int64_t output = stage.items.first + (item_index(1) >> (__ffs(lanes) - 1));
    const int offset = lane_index() & (lanes - 1);
    const bool is_due = output < stage.items.end;
    const complex_float sum = warp_reduce(
        is_due ? part_of_output<FORMAT>(stage, output, offset, lanes) : complex_float{}, lanes);
    if (is_due && offset == 0)
        stage.outputs[output] = stage.source.swap_iq ? conjf(sum) : sum;
}

} // namespace

bool resampler_stage::design(struct rate_change change, device_resources &resources,
                             struct error *error)
{
    const double exact_ratio = change.input_rate / change.output_rate;
    const double stretch = std::max(1.0, exact_ratio / GREATEST_DESIGNED_RATIO);
    change.input_rate /= stretch;
    resampling_filter filter;
    if (!resampling_filter_design(&filter, change, error))
        return false;
    // Once stretched, the filter's ends fall between inputs, and the reach goes a little past them.
    const size_t points = static_cast<size_t>(filter.taps) * filter.phases + 1;
    const size_t padding = filter.phases + 2;
    std::vector<float> padded(padding + points + padding);
    for (size_t point = 0; point < points; point++)
        padded[padding + point] = static_cast<float>(filter.response[point] / stretch);
    free(filter.response);

    step = llround(ldexp(exact_ratio, 32));
    reach = static_cast<int>(ceil(stretch * filter.taps / 2));
    response = resources.allocate(padded.size(), padded.data());
    middle_point = static_cast<float>(padded.size() - 1) / 2;
    points_per_input = static_cast<float>(filter.phases / stretch);
    return true;
}

void resampler_stage::queue(stream_queue &queue) const
{
    constexpr void (*kernels[])(resampler_stage) = FOR_EACH_FORMAT(resample);
    queue.run(kernels[source.format], blocks_for(items.count(), THREADS / lanes_per_output(*this)),
              THREADS, *this);
}
