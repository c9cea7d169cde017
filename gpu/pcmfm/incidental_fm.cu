// Retunes the segments after the first pass, and finds any swing of the carrier that is left.
#include "gpu/base/chunks.cuh"
#include "gpu/base/prefix_sum.cuh"

#include "dsp/pcmfm/carrier_recovery_core.h"

namespace
{

constexpr int WARPS = 4;

__device__ range steadied_segments(const struct job &job)
{
    return job.cut->lagging(LAST_PASS_LAG_SEGMENTS);
}

// A thread for each segment.
__global__ void __launch_bounds__(WARP) retune(THE_JOB)
{
    const int64_t index = steadied_segments(job).first + item_index(1);
    if (index >= steadied_segments(job).end)
        return;
    const refining_stage &stage = job.refining;
    struct timed_segment &segment = job.timed.ring[index];
    segment.signal = fine_fit_of(&stage.running[FIRST_FINE_SUMS], &job.timed, index).signal;
    stage.likenesses[index] = swing_likeness(&stage.steps[index], &segment);
}

struct hold_rule {
    struct input {
        struct likeness likeness;
        float carrier_bit_rates;
        bool begins_stretch;
    };
    using state = swing_hold;
    using output = state;
    static constexpr int64_t LEG_ITEMS = SWING_LEG_SEGMENTS;

    __device__ static range items(const struct job &job)
    {
        return steadied_segments(job);
    }

    __device__ static device_ring<state> legs(const struct job &job)
    {
        return job.refining.legs;
    }

    __device__ static input fetch(const struct job &job, int64_t index)
    {
        const struct timed_segment &segment = job.timed.ring[index];
        return {job.refining.likenesses[index], timed_segment_carrier(&segment),
                segment.stretch_start == index};
    }

    __device__ static output step(const struct job &, state &hold, input segment)
    {
        swing_follow(&hold, &segment.likeness, segment.carrier_bit_rates, segment.begins_stretch);
        return hold;
    }

    __device__ static void publish(const struct job &job, int64_t index, const state &hold)
    {
        job.refining.holds[index] = hold;
    }
};

// A warp for each segment.
__global__ void __launch_bounds__(WARPS *WARP) measure_swings(THE_JOB)
{
    __shared__ complex_float all_steps[WARPS][3 * SEGMENT_BITS];
    const int64_t index = steadied_segments(job).first + item_index(WARP);
    const refining_stage &stage = job.refining;
    if (index >= steadied_segments(job).end || !stage.holds[index].is_holding)
        return;
    const struct swing_hold hold = stage.holds[index];
    struct timed_segment &segment = job.timed.ring[index];
    complex_float *own = &all_steps[warp_index()][SEGMENT_BITS + lane_index()];
    for (int64_t away = -1; away <= 1; away++) {
        const struct segment_steps &kept = stage.steps[index + away];
        const struct step_corrections corrections =
            swing_corrections(&kept, hold.held_bit_rates, segment.signal.mod_index);
        own[away * SEGMENT_BITS] = swing_step(&kept, &corrections, lane_index());
    }
    __syncwarp();
    const float swing = stage.swings[index].at[lane_index()] = swing_at(&hold, own);
    const float cycles = across_lanes(swing);
    if (lane_index() > 0)
        return;
    stage.swung[index] = static_cast<uint32_t>(llrintf(cycles * 0x1p32f));
    swing_hold_tuning(&hold, &segment);
}

struct turned_rule {
    using join = add;

    __device__ static range items(const struct job &job)
    {
        return steadied_segments(job);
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
    const int64_t segments = queue.job.most_segments;
    queue.run(retune, segments, 1, WARP);
    queue_relay<hold_rule>(queue, segments);
    queue.run(measure_swings, segments, WARP, WARPS * WARP);
    queue_scan<turned_rule>(queue, segments);
}
