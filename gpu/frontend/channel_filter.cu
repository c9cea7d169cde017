// The channel filter, with a warp for each segment and a thread for each bit. It fills the history.
#include "gpu/base/reduction.cuh"
#include "gpu/receiver/stages.cuh"

#include "dsp/base/lanes.h"

namespace
{

constexpr int WARPS = 4;
constexpr int REACH = FILTER_REACH_SAMPLES;

__global__ void __launch_bounds__(WARPS *WARP) filter_segments(THE_JOB)
{
    __shared__ complex_float strips[WARPS][REACH + SEGMENT_SAMPLES + REACH];
    const int64_t segment = job.filtered.first + item_index(WARP);
    if (segment >= job.filtered.end)
        return;
    const auto &inputs = job.equalizer.design ? job.equalizer.outputs : job.resampler.outputs;
    complex_float *strip = strips[warp_index()];
    for (int at = lane_index(); at < REACH + SEGMENT_SAMPLES + REACH; at += WARP)
        strip[at] = inputs[segment * SEGMENT_SAMPLES - REACH + at];
    __syncwarp();

    // Bits are an odd number of samples apart, so these loads meet in no bank.
    const complex_float *own = &strip[REACH + lane_index() * SAMPLES_PER_BIT];
    complex_float sums[SAMPLES_PER_BIT] = {};
    UNROLLED
    for (int from = -REACH; from < SAMPLES_PER_BIT + REACH; from++) {
        const complex_float input = own[from];
        UNROLLED
        for (int i = 0; i < SAMPLES_PER_BIT; i++) {
            const int away = from < i ? i - from : from - i;
            if (away <= REACH)
                sums[i] += input * job.filter.from_middle[away];
        }
    }

    const auto column = static_cast<uint32_t>(segment * SEGMENT_BITS + lane_index());
    float energy = 0;
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        job.history.at(i, column) = sums[i];
        energy += power_of(sums[i]);
    }
    energy = across_lanes(energy);
    if (lane_index() == 0)
        job.nominal.ring[segment] = {energy / SEGMENT_SAMPLES + POWER_FLOOR,
                                     steering_of(job, segment)};
}

} // namespace

void queue_channel_filter(job_queue &queue)
{
    queue.run(filter_segments, queue.job.filtered.count(), WARP, WARPS * WARP);
}
