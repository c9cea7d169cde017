// Counts the bits, and cuts the timed cells out of the history with a warp for each.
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

// At the end of a tick, had so many half cells been cut.
__device__ double bits_in_hand(const clock_stage &clock, int64_t tick, int64_t halves)
{
    return static_cast<double>((tick + 1 - halves) * TICK_BITS + clock.whole_bits[tick]) +
           clock.lines[tick].lead_bits;
}

__device__ int64_t cells_cut_by(const clock_stage &clock, int64_t ticks)
{
    const double spare_bits = bits_in_hand(clock, ticks - 1, ticks) - BITS_IN_HAND_TO_CUT;
    return (ticks + static_cast<int64_t>(floor(spare_bits / TICK_BITS)) + 1) / 2;
}

// A half cell that this job cuts, or one of the two before. No tick brings more than
// MOST_TICK_BITS, so the search never steps too far.
__device__ int64_t tick_that_cuts(const clock_stage &clock, int64_t half)
{
    int64_t tick = greater{}(clock.fitted.first - 4, int64_t{-1});
    for (double lacking; (lacking = BITS_IN_HAND_TO_CUT - bits_in_hand(clock, tick, half)) > 0;)
        tick += static_cast<int64_t>(ceil(lacking * (1.0 / MOST_TICK_BITS)));
    return tick;
}

__global__ void __launch_bounds__(WARPS *WARP) cut_cells(THE_JOB)
{
    const clock_stage &clock = job.clock;
    const range cut = {cells_cut_by(clock, clock.fitted.first),
                       cells_cut_by(clock, clock.fitted.end)};
    if (item_index(1) == 0)
        *job.cut = cut;
    const int64_t index = cut.first + item_index(WARP);
    if (index >= cut.end)
        return;

    // In each half of the warp, odd lanes look for the half cell before theirs.
    const int bit = lane_index() % HALF_CELL_BITS;
    const int64_t half = 2 * index + lane_index() / HALF_CELL_BITS;
    const int64_t found = tick_that_cuts(clock, half - bit % 2);
    const int64_t tick = from_lane(found, lane_index() - bit);
    const int64_t last_cell_tick = from_lane(found, 1);
    const struct ring_position from =
        retiming_position(tick, clock.lines[tick], bits_in_hand(clock, tick, half));
    struct timed_cell &cell = job.timed.ring[index];
    interpolate_bit(job, tick * TICK_BITS + bit,
                    from.fraction + static_cast<float>(bit) * from.drift, cell.samples);
    const float power = mean_power(cell.samples) + POWER_FLOOR;
    const float ripple = ripple_of(cell.samples, power);

    if (lane_index() == 0)
        cell.first_sample = retiming_first_sample(from);
    if (lane_index() != HALF_CELL_BITS)
        return;
    const int64_t nominal = retiming_nominal_index(from);
    cell.power = power;
    retiming_describe(&cell,
                      retiming_source(&job.nominal.ring[nominal],
                                      nominal_dominant(&job.nominal, nominal), ripple),
                      clock.lines[tick]);
    cell.clock_line_sum = cell.clock_line_variance = 0;
    for (int64_t taken = last_cell_tick + 1; taken <= tick; taken++)
        retiming_add_tick(&cell, &clock.ticks[taken], clock.lines[taken]);
}

struct stretch_rule {
    using join = greater;

    __device__ static range items(const struct job &job)
    {
        return job.cut->lagging(STRETCH_LAG_CELLS);
    }

    __device__ static int64_t value(const struct job &job, int64_t cell)
    {
        return timed_cells_begins_stretch(&job.timed, cell) ? cell : 0;
    }

    __device__ static int64_t &result(const struct job &job, int64_t cell)
    {
        return job.timed.ring[cell].stretch_start;
    }
};

} // namespace

void queue_retiming(job_queue &queue)
{
    queue_scan<whole_bits_rule>(queue, queue.job.clock.fitted.count());
    queue.run(cut_cells, queue.job.most_cells, WARP, WARPS * WARP);
    queue_scan<stretch_rule>(queue, queue.job.most_cells);
}
