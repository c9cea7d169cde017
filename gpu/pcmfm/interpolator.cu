// Resamples to exactly 7 samples a bit by cubic interpolation, as dsp/pcmfm/interpolator_core.h
// lays down.
//
// The host cuts half a segment whenever enough bits are pending. Here a prefix sum first unwraps
// the timing offset, which gives the count of bits at every estimate. A warp for each segment can
// then find its own place in the history, without waiting for those before it.
#include "gpu/pcmfm/interpolator.cuh"

#include "gpu/base/prefix_sum.cuh"
#include "gpu/pcmfm/measures.cuh"

namespace
{

constexpr int WARPS = 4;

// The whole bits by which the timing offset has wrapped since the start.
struct whole_bits_scan : interpolator_stage {
    using join = add;

    __device__ range items() const
    {
        return fitted;
    }

    __device__ int64_t value(int64_t estimate) const
    {
        return interpolator_whole_bits(timings[estimate - 1], timings[estimate]);
    }

    __device__ int64_t &result(int64_t estimate) const
    {
        return whole_bits[estimate];
    }
};

// The bits that would be waiting at the end of an estimate, had so many half segments been cut.
__device__ double pending_bits(const interpolator_stage &stage, int64_t estimate, int64_t halves)
{
    return static_cast<double>((estimate + 1 - halves) * ESTIMATE_BITS +
                               stage.whole_bits[estimate]) +
           stage.timings[estimate].offset_bits;
}

__device__ int64_t segments_cut_by(const interpolator_stage &stage, int64_t estimates)
{
    const double spare_bits = pending_bits(stage, estimates - 1, estimates) - PENDING_BITS_TO_CUT;
    return (estimates + static_cast<int64_t>(floor(spare_bits / ESTIMATE_BITS)) + 1) / 2;
}

// The estimate at which the host would cut a half segment: one of this job's, or of the two before.
// No estimate brings more than MOST_ESTIMATE_BITS, so the search never steps too far.
__device__ int64_t estimate_that_cuts(const interpolator_stage &stage, int64_t half)
{
    constexpr int BACK_ESTIMATES = 4; // far enough for those two
    int64_t estimate = maximum{}(stage.fitted.first - BACK_ESTIMATES, int64_t{-1});
    for (double lacking; (lacking = PENDING_BITS_TO_CUT - pending_bits(stage, estimate, half)) > 0;)
        estimate += static_cast<int64_t>(ceil(lacking * (1.0 / MOST_ESTIMATE_BITS)));
    return estimate;
}

// A warp for each segment, and a lane for each bit. Each half has its own timing.
__device__ void cut_segments(const interpolator_stage &stage)
{
    const range cut = {segments_cut_by(stage, stage.fitted.first),
                       segments_cut_by(stage, stage.fitted.end)};
    if (item_index(1) == 0)
        *stage.timed.produced = cut;
    const int64_t index = cut.first + item_index(WARP);
    if (index >= cut.end)
        return;

    // In each half of the warp, odd lanes look for the half segment before theirs.
    const int bit = lane_index() % HALF_SEGMENT_BITS;
    const int64_t half = 2 * index + lane_index() / HALF_SEGMENT_BITS;
    const int64_t found = estimate_that_cuts(stage, half - bit % 2);
    const int64_t estimate = from_lane(found, lane_index() - bit);
    const int64_t last_segment_estimate = from_lane(found, 1);
    const struct ring_position from = interpolator_position(estimate, stage.timings[estimate],
                                                            pending_bits(stage, estimate, half));
    struct timed_segment &segment = stage.timed.segments.ring[index];
    interpolate_bit(stage.history, estimate * ESTIMATE_BITS + bit,
                    from.fraction + static_cast<float>(bit) * from.drift, segment.samples);
    const float power = mean_power(segment.samples) + POWER_FLOOR;
    const float envelope_variance = envelope_variance_of(segment.samples, power);

    if (lane_index() == 0)
        segment.first_sample = interpolator_first_sample(from);
    if (lane_index() != HALF_SEGMENT_BITS)
        return;
    const int64_t nominal = interpolator_nominal_index(from);
    segment.power = power;
    interpolator_describe(&segment,
                          interpolator_source(&stage.history.nominal.ring[nominal],
                                              nominal_dominant(&stage.history.nominal, nominal),
                                              envelope_variance),
                          stage.timings[estimate]);
    segment.clock_sum = segment.clock_variance = 0;
    for (int64_t taken = last_segment_estimate + 1; taken <= estimate; taken++)
        interpolator_add_estimate(&segment, &stage.estimates[taken], stage.timings[taken]);
}

// Where each segment's stationary interval began: a running maximum over the places where one does.
struct interval_scan : interpolator_stage {
    using join = maximum;

    __device__ range items() const
    {
        return timed.produced->lagging(INTERVAL_LAG_SEGMENTS);
    }

    __device__ int64_t value(int64_t segment) const
    {
        return timed_segments_begins_interval(&timed.segments, segment) ? segment : 0;
    }

    __device__ int64_t &result(int64_t segment) const
    {
        return timed.segments.ring[segment].interval_start;
    }
};

} // namespace

void interpolator_stage::queue(launch_list &queue) const
{
    queue_prefix_sum(queue, whole_bits_scan{*this}, fitted.count());
    queue.run<cut_segments, WARPS * WARP>(blocks_for(timed.most_segments, WARPS), *this);
    queue_prefix_sum(queue, interval_scan{*this}, timed.most_segments);
}
