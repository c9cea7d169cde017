// Resamples to exactly 7 samples a bit by cubic interpolation, as dsp/pcmfm/interpolator_core.h
// lays down.
//
// The host cuts half a segment whenever enough bits are in hand. Here a prefix sum first unwraps
// the timing offset, which gives the count of bits at every estimate. A warp for each segment can
// then find its own place in the history, without waiting for those before it.
#include "gpu/pcmfm/interpolator.cuh"

#include "gpu/base/prefix_sum.cuh"
#include "gpu/pcmfm/measures.cuh"

#include "dsp/pcmfm/interpolator_core.h"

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

    __device__ int64_t value(int64_t tick) const
    {
        return retiming_whole_bits(lines[tick - 1], lines[tick]);
    }

    __device__ int64_t &result(int64_t tick) const
    {
        return whole_bits[tick];
    }
};

// The bits that would be waiting at the end of an estimate, had so many half segments been cut.
__device__ double bits_in_hand(const interpolator_stage &stage, int64_t tick, int64_t halves)
{
    return static_cast<double>((tick + 1 - halves) * TICK_BITS + stage.whole_bits[tick]) +
           stage.lines[tick].lead_bits;
}

__device__ int64_t segments_cut_by(const interpolator_stage &stage, int64_t ticks)
{
    const double spare_bits = bits_in_hand(stage, ticks - 1, ticks) - BITS_IN_HAND_TO_CUT;
    return (ticks + static_cast<int64_t>(floor(spare_bits / TICK_BITS)) + 1) / 2;
}

// The estimate at which the host would cut a half segment: one of this job's, or of the two before.
// No estimate brings more than MOST_TICK_BITS, so the search never steps too far.
__device__ int64_t tick_that_cuts(const interpolator_stage &stage, int64_t half)
{
    int64_t tick = maximum{}(stage.fitted.first - 4, int64_t{-1});
    for (double lacking; (lacking = BITS_IN_HAND_TO_CUT - bits_in_hand(stage, tick, half)) > 0;)
        tick += static_cast<int64_t>(ceil(lacking * (1.0 / MOST_TICK_BITS)));
    return tick;
}

// A warp for each segment, and a lane for each bit. Each half has its own timing.
__global__ void __launch_bounds__(WARPS *WARP)
    cut_segments(const __grid_constant__ interpolator_stage stage)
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
    const int64_t found = tick_that_cuts(stage, half - bit % 2);
    const int64_t tick = from_lane(found, lane_index() - bit);
    const int64_t last_segment_tick = from_lane(found, 1);
    const struct ring_position from =
        retiming_position(tick, stage.lines[tick], bits_in_hand(stage, tick, half));
    struct timed_segment &segment = stage.timed.segments.ring[index];
    interpolate_bit(stage.history, tick * TICK_BITS + bit,
                    from.fraction + static_cast<float>(bit) * from.drift, segment.samples);
    const float power = mean_power(segment.samples) + POWER_FLOOR;
    const float ripple = ripple_of(segment.samples, power);

    if (lane_index() == 0)
        segment.first_sample = retiming_first_sample(from);
    if (lane_index() != HALF_SEGMENT_BITS)
        return;
    const int64_t nominal = retiming_nominal_index(from);
    segment.power = power;
    retiming_describe(&segment,
                      retiming_source(&stage.history.nominal.ring[nominal],
                                      nominal_dominant(&stage.history.nominal, nominal), ripple),
                      stage.lines[tick]);
    segment.clock_line_sum = segment.clock_line_variance = 0;
    for (int64_t taken = last_segment_tick + 1; taken <= tick; taken++)
        retiming_add_tick(&segment, &stage.ticks[taken], stage.lines[taken]);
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
        return timed_segments_begins_stretch(&timed.segments, segment) ? segment : 0;
    }

    __device__ int64_t &result(int64_t segment) const
    {
        return timed.segments.ring[segment].stretch_start;
    }
};

} // namespace

void interpolator_stage::advance(const filtered_history &samples, const timing_recovery_stage &from)
{
    history = samples;
    ticks = from.ticks;
    lines = from.lines;
    fitted = from.fitted;
    // The job may also finish a segment at either end.
    timed.most_segments =
        fitted.count() > 0 ? fitted.count() * MOST_TICK_BITS / SEGMENT_BITS + 2 : 0;
}

void interpolator_stage::lay_out(arena &arena)
{
    const int64_t kept = fitted.count() + TIMING_LOOK_BACK;
    arena.take(whole_bits, kept);
    tile_totals = arena.take<int64_t>(blocks_for(std::max(kept, timed.capacity()), SCAN_THREADS));
    timed.produced = arena.take<range>(1);
    arena.take(timed.segments.ring, timed.capacity() + HISTORY_SEGMENTS);
}

void interpolator_stage::queue(stream_queue &queue) const
{
    queue_prefix_sum(queue, whole_bits_scan{*this}, fitted.count());
    queue.run(cut_segments, blocks_for(timed.most_segments, WARPS), WARPS * WARP, *this);
    queue_prefix_sum(queue, interval_scan{*this}, timed.most_segments);
}
