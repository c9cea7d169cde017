// A polyphase resampler for any ratio, which also converts, removes DC and mixes as it reads. The
// filter is that of dsp/frontend/resampler.c.
//
// The host halves a high rate first. Here the one filter is stretched instead: every input counts
// towards about five outputs whatever the ratio, so the work is the same and nothing is stored in
// between.
//
// A block of threads takes consecutive outputs. It mixes the inputs that they need into shared
// memory, a tile at a time. A thread then makes each output, or up to a warp of them if the filter
// is long.
#include "gpu/frontend/resampler.cuh"

#include <algorithm>

#include "gpu/base/reduction.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int MOST_TAPS_PER_LANE = 32;    // beyond this, loads would lie far apart
constexpr int TILE_SAMPLES = 8 * THREADS; // all that a block needs, up to a ratio of about 200
constexpr int POINT_FRACTION_BITS = 16;   // of the fixed-point index into the response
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

// Threads read a few samples apart. A gap after every 16 keeps them in different banks.
struct input_tile {
    complex_float samples[TILE_SAMPLES + TILE_SAMPLES / 16];

    __device__ complex_float &operator[](unsigned at)
    {
        return samples[at + at / 16];
    }
};

// Where an output lies among the inputs.
struct output_position {
    int64_t centre;
    float fraction;
};

__device__ output_position position_of(const resampler_stage &stage, int64_t output)
{
    const auto position = static_cast<unsigned __int128>(output) * stage.step;
    return {static_cast<int64_t>(position >> 32),
            static_cast<float>(static_cast<uint32_t>(position)) * 0x1p-32f};
}

template <enum iq_format FORMAT>
__device__ void mix_inputs(const resampler_stage &stage, int64_t first, int count, input_tile &tile)
{
    const sample_source &source = stage.source;
    uint64_t phase = static_cast<uint64_t>(first + thread_index()) * stage.nco_step;
#pragma unroll 4 // so that the loads overlap
    for (int at = thread_index(); at < count; at += THREADS, phase += THREADS * stage.nco_step) {
        const uint32_t index = static_cast<uint32_t>(first) + at;
        tile[at] = (raw_sample<FORMAT>(source, index) - source.dc[index >> source.dc_shift]) *
                   unit_phasor_fixed(phase >> 32);
    }
}

// The lanes of an output take its terms by turns. Each adds them in order, so the tiles' places do
// not change the sum.
__device__ void resample(const resampler_stage &stage)
{
    __shared__ input_tile tile;
    const int lanes = lanes_per_output(stage);
    const int lane_shift = __ffs(lanes) - 1;
    const int offset = lane_index() & (lanes - 1);
    const int64_t block_first = stage.items.first + int64_t{blockIdx.x} * (THREADS >> lane_shift);
    const int64_t block_last =
        minimum{}(block_first + (THREADS >> lane_shift), stage.items.end) - 1;
    const int64_t output = block_first + (thread_index() >> lane_shift);
    const output_position own = position_of(stage, minimum{}(output, block_last));

    const auto first_input = [&](int64_t centre) {
        return maximum{}(centre + 1 - stage.reach, int64_t{0});
    };
    const int64_t start = first_input(position_of(stage, block_first).centre);
    const int64_t end =
        minimum{}(position_of(stage, block_last).centre + 1 + stage.reach, stage.source.end);
    const int length = static_cast<int>(maximum{}(end - start, int64_t{0}));
    const int centre = static_cast<int>(own.centre - start);
    int at = static_cast<int>(first_input(own.centre) - start) + offset;

    const auto fixed = [](float points) {
        return __float2uint_rn(points * (1 << POINT_FRACTION_BITS));
    };
    uint32_t point =
        fixed(stage.middle_point + 0.5f +
              (static_cast<float>(at - centre) - own.fraction) * stage.points_per_input);
    const uint32_t point_step = fixed(static_cast<float>(lanes) * stage.points_per_input);
    const float *response = stage.response;
    complex_float sum = {};
    for (int tiled = 0; tiled < length; tiled += TILE_SAMPLES) {
        const int count = min(length - tiled, TILE_SAMPLES);
        if (tiled > 0)
            __syncthreads();
        with_format(stage.source.format, [&](auto format) {
            mix_inputs<format.value>(stage, start + tiled, count, tile);
        });
        __syncthreads();
        const int stop = min(centre + 1 + stage.reach, tiled + count);
#pragma unroll 4
        for (; at < stop; at += lanes, point += point_step)
            sum += tile[at - tiled] * response[point >> POINT_FRACTION_BITS];
    }
    sum = warp_reduce(sum, lanes);
    if (output <= block_last && offset == 0)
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

void resampler_stage::queue(launch_list &queue) const
{
    queue.run<resample, THREADS>(blocks_for(items.count(), THREADS / lanes_per_output(*this)),
                                 *this);
}
