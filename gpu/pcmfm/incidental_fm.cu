// Retunes the cells after the first pass, and finds any swing of the carrier that is left.
#include "gpu/base/chunks.cuh"
#include "gpu/base/prefix_sum.cuh"

#include "dsp/pcmfm/carrier_recovery_core.h"

namespace
{

constexpr int WARPS = 4;

__device__ range steadied_cells(const struct job &job)
{
    return job.cut->lagging(LAST_PASS_LAG_CELLS);
}

// A thread for each cell.
__global__ void __launch_bounds__(WARP) retune(THE_JOB)
{
    const int64_t index = steadied_cells(job).first + item_index(1);
    if (index >= steadied_cells(job).end)
        return;
    const refining_stage &stage = job.refining;
    struct timed_cell &cell = job.timed.ring[index];
    cell.tuning = fine_fit_of(&stage.running[FIRST_FINE_SUMS], &job.timed, index).tuning;
    stage.likenesses[index] = swing_likeness(&stage.steps[index], &cell);
}

struct hold_rule {
    struct input {
        struct likeness likeness;
        float carrier_bit_rates;
        bool begins_stretch;
    };
    using state = swing_hold;
    using output = state;
    static constexpr int64_t LEG_ITEMS = SWING_LEG_CELLS;

    __device__ static range items(const struct job &job)
    {
        return steadied_cells(job);
    }

    __device__ static device_ring<state> legs(const struct job &job)
    {
        return job.refining.legs;
    }

    __device__ static input fetch(const struct job &job, int64_t index)
    {
        const struct timed_cell &cell = job.timed.ring[index];
        return {job.refining.likenesses[index], timed_cell_carrier(&cell),
                cell.stretch_start == index};
    }

    __device__ static output step(const struct job &, state &hold, input cell)
    {
        swing_follow(&hold, &cell.likeness, cell.carrier_bit_rates, cell.begins_stretch);
        return hold;
    }

    __device__ static void publish(const struct job &job, int64_t index, const state &hold)
    {
        job.refining.holds[index] = hold;
    }
};

// A warp for each cell.
__global__ void __launch_bounds__(WARPS *WARP) measure_swings(THE_JOB)
{
    __shared__ complex_float all_steps[WARPS][3 * CELL_BITS];
    const int64_t index = steadied_cells(job).first + item_index(WARP);
    const refining_stage &stage = job.refining;
    if (index >= steadied_cells(job).end || !stage.holds[index].is_holding)
        return;
    const struct swing_hold hold = stage.holds[index];
    struct timed_cell &cell = job.timed.ring[index];
    complex_float *own = &all_steps[warp_index()][CELL_BITS + lane_index()];
    for (int64_t away = -1; away <= 1; away++) {
        const struct cell_steps &kept = stage.steps[index + away];
        const struct step_corrections corrections =
            swing_corrections(&kept, hold.held_bit_rates, cell.tuning.mod_index);
        own[away * CELL_BITS] = swing_step(&kept, &corrections, lane_index());
    }
    __syncwarp();
    const float swing = stage.swings[index].at[lane_index()] = swing_at(&hold, own);
    const float cycles = across_lanes(swing);
    if (lane_index() > 0)
        return;
    stage.swung[index] = static_cast<uint32_t>(llrintf(cycles * 0x1p32f));
    swing_hold_tuning(&hold, &cell);
}

struct turned_rule {
    using join = add;

    __device__ static range items(const struct job &job)
    {
        return steadied_cells(job);
    }

    __device__ static int64_t value(const struct job &job, int64_t index)
    {
        return job.refining.holds[index].is_holding ? job.refining.swung[index] : 0;
    }

    __device__ static uint32_t &result(const struct job &job, int64_t index)
    {
        return job.refining.turned[index];
    }
};

} // namespace

void queue_steadier(job_queue &queue)
{
    const int64_t cells = queue.job.most_cells;
    queue.run(retune, cells, 1, WARP);
    queue_relay<hold_rule>(queue, cells);
    queue.run(measure_swings, cells, WARP, WARPS * WARP);
    queue_scan<turned_rule>(queue, cells);
}
