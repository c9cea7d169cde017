// Converts, removes DC, mixes, filters and resamples in one pass. Every input counts towards about
// five outputs whatever the ratio, so one stage serves them all. A long filter is shared out among
// up to a warp's lanes.
#include "gpu/base/reduction.cuh"
#include "gpu/frontend/samples.cuh"
#include "gpu/receiver/stages.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int MOST_TAPS_PER_LANE = 32; // beyond this, loads would lie far apart
constexpr int POINT_FRACTION_BITS = 16;

__host__ __device__ int lanes_per_output(const resampling &stage)
{
    int lanes = 1;
    while (lanes < WARP && 2 * stage.reach > MOST_TAPS_PER_LANE * lanes)
        lanes *= 2;
    return lanes;
}

__device__ complex_float nco_at(const resampling &stage, int64_t sample)
{
    return turn_by_fraction(static_cast<uint64_t>(sample) * stage.nco_step >> 32);
}

// Every `stride`-th term of an output, from the `offset`-th on. The oscillator is applied by
// Horner's rule, which leaves the sum at the phase of its last sample.
template <enum iq_format FORMAT>
__device__ complex_float part_of_output(const resampling &stage, int64_t output, int offset,
                                        int stride)
{
    const sample_source &source = stage.source;
    const auto position = static_cast<unsigned __int128>(output) * stage.step;
    const auto centre = static_cast<int64_t>(position >> 32);
    const float fraction = static_cast<float>(static_cast<uint32_t>(position)) * 0x1p-32f;
    const int64_t first = greater{}(centre + 1 - stage.reach, int64_t{0}) + offset;
    const int64_t end = lesser{}(centre + 1 + stage.reach, source.end);
    const int length = static_cast<int>(greater{}(end - first, int64_t{0}));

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

template <enum iq_format FORMAT> __device__ void make_output(const resampling &stage)
{
    const int lanes = lanes_per_output(stage);
    const int64_t output = stage.items.first + (item_index(1) >> (__ffs(lanes) - 1));
    const int offset = lane_index() & (lanes - 1);
    const bool is_due = output < stage.items.end;
    const complex_float sum = across_lanes(
        is_due ? part_of_output<FORMAT>(stage, output, offset, lanes) : complex_float{}, lanes);
    if (is_due && offset == 0)
        stage.outputs[output] = stage.source.swap_iq ? conjf(sum) : sum;
}

template <enum iq_format FORMAT> __global__ void __launch_bounds__(THREADS) widen(THE_JOB)
{
    make_output<FORMAT>(job.widening);
}

template <enum iq_format FORMAT> __global__ void __launch_bounds__(THREADS) resample(THE_JOB)
{
    make_output<FORMAT>(job.resampler);
}

void queue_stage(job_queue &queue, const resampling &stage, void (*const kernels[])(job))
{
    queue.run(kernels[stage.source.format], stage.items.count(), lanes_per_output(stage), THREADS);
}

} // namespace

void queue_widening(job_queue &queue)
{
    constexpr void (*kernels[])(job) = FOR_EACH_FORMAT(widen);
    queue_stage(queue, queue.job.widening, kernels);
}

void queue_resampling(job_queue &queue)
{
    constexpr void (*kernels[])(job) = FOR_EACH_FORMAT(resample);
    queue_stage(queue, queue.job.resampler, kernels);
}
