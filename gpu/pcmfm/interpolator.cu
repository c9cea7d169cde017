// Counts the bits, and cuts the timed segments out of the history with a warp for each.
#include "gpu/base/prefix_sum.cuh"
#include "gpu/pcmfm/measures.cuh"

#include "dsp/pcmfm/interpolator_core.h"

namespace
{

constexpr int WARPS = 4;

struct whole_bits_rule {
    using join = add;

    __device__ static range items(const struct job &job)
    {
        return job.clock.fitted;
    }

    __device__ static int64_t value(const struct job &job, int64_t tick)
    {
        return retiming_whole_bits(job.clock.lines[tick - 1], job.clock.lines[tick]);
    }

    __device__ static int64_t &result(const struct job &job, int64_t tick)
    {
        return job.clock.whole_bits[tick];
    }
};

// At the end of a tick, had so many half segments been cut.
__device__ double bits_in_hand(const clock_stage &clock, int64_t tick, int64_t halves)
{
    return static_cast<double>((tick + 1 - halves) * TICK_BITS + clock.whole_bits[tick]) +
           clock.lines[tick].lead_bits;
}

__device__ int64_t segments_cut_by(const clock_stage &clock, int64_t ticks)
{
    const double spare_bits = bits_in_hand(clock, ticks - 1, ticks) - BITS_IN_HAND_TO_CUT;
    return (ticks + static_cast<int64_t>(floor(spare_bits / TICK_BITS)) + 1) / 2;
}

// A half segment that this job cuts, or one of the two before. No tick brings more than
// MOST_TICK_BITS, so the search never steps too far.
__device__ int64_t tick_that_cuts(const clock_stage &clock, int64_t half)
{
    int64_t tick = greater{}(clock.fitted.first - 4, int64_t{-1});
    for (double lacking; (lacking = BITS_IN_HAND_TO_CUT - bits_in_hand(clock, tick, half)) > 0;)
        tick += static_cast<int64_t>(ceil(lacking * (1.0 / MOST_TICK_BITS)));
    return tick;
}

__global__ void __launch_bounds__(WARPS *WARP) cut_segments(THE_JOB)
{
    const clock_stage &clock = job.clock;
    const range cut = {segments_cut_by(clock, clock.fitted.first),
                       segments_cut_by(clock, clock.fitted.end)};
    if (item_index(1) == 0)
        *job.cut = cut;
    const int64_t index = cut.first + item_index(WARP);
    if (index >= cut.end)
        return;

    // In each half of the warp, odd lanes look for the half segment before theirs.
    const int bit = lane_index() % HALF_SEGMENT_BITS;
    const int64_t half = 2 * index + lane_index() / HALF_SEGMENT_BITS;
    const int64_t found = tick_that_cuts(clock, half - bit % 2);
    const int64_t tick = from_lane(found, lane_index() - bit);
    const int64_t last_segment_tick = from_lane(found, 1);
    const struct ring_position from =
        retiming_position(tick, clock.lines[tick], bits_in_hand(clock, tick, half));
    struct timed_segment &segment = job.timed.ring[index];
    interpolate_bit(job, tick * TICK_BITS + bit,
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
                      retiming_source(&job.nominal.ring[nominal],
                                      nominal_dominant(&job.nominal, nominal), ripple),
                      clock.lines[tick]);
    segment.clock_line_sum = segment.clock_line_variance = 0;
    for (int64_t taken = last_segment_tick + 1; taken <= tick; taken++)
        retiming_add_tick(&segment, &clock.ticks[taken], clock.lines[taken]);
}

struct stretch_rule {
    using join = greater;

    __device__ static range items(const struct job &job)
    {
        return job.cut->lagging(STRETCH_LAG_SEGMENTS);
    }

    __device__ static int64_t value(const struct job &job, int64_t segment)
    {
        return timed_segments_begins_stretch(&job.timed, segment) ? segment : 0;
    }

    __device__ static int64_t &result(const struct job &job, int64_t segment)
    {
        return job.timed.ring[segment].stretch_start;
    }
};

} // namespace

void queue_retiming(job_queue &queue)
{
    queue_scan<whole_bits_rule>(queue, queue.job.clock.fitted.count());
    queue.run(cut_segments, queue.job.most_segments, WARP, WARPS * WARP);
    queue_scan<stretch_rule>(queue, queue.job.most_segments);
}
