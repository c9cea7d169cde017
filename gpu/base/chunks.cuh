// Runs a recurrence in parallel, provided that it forgets.
//
// The stream is cut into legs at fixed places. Each leg's runner starts cold some legs early, and
// only its results on its own leg count. A runner that the job's end interrupts leaves its state
// for the next job, so a short job costs few steps and a long one at most a run-up and a leg.
#pragma once

#include "gpu/base/reduction.cuh"
#include "gpu/receiver/stages.cuh"

// More would shorten the longest run by little, and each step is taken this many times over.
constexpr int64_t RUN_UP_LEGS = 8;

constexpr int64_t DC_LEG_GROUPS = 512 / RUN_UP_LEGS;     // twice the estimate's memory
constexpr int64_t BAND_LEG_STEPS = 256 / RUN_UP_LEGS;    // 16,000 bits, as any other stage's memory
constexpr int64_t SEARCH_LEG_GROUPS = 128 / RUN_UP_LEGS; // likewise
constexpr int64_t SWING_LEG_SEGMENTS = 256 / RUN_UP_LEGS; // eight times the hold's memory
// For a recurrence that never forgets.
constexpr int64_t ENDLESS_LEG = int64_t{1} << 56;

// The most that have a part in so many items.
constexpr int64_t legs_for(int64_t items, int64_t leg_items)
{
    return items == 0 ? 0 : leg_items == ENDLESS_LEG ? 1 : items / leg_items + RUN_UP_LEGS + 2;
}

struct leg {
    int64_t index;
    range run;         // within the job; it may end before it begins
    int64_t first_own; // where its results begin to count
    bool is_cold;
};

// The leg that this block runs.
__device__ inline leg leg_of(range items, int64_t leg_items)
{
    const int64_t index = items.first / leg_items + blockIdx.x;
    const int64_t start = greater{}((index - RUN_UP_LEGS) * leg_items, int64_t{0});
    const int64_t finish = (index + 1) * leg_items;
    return {index,
            {greater{}(items.first, start), lesser{}(items.end, finish)},
            index * leg_items,
            items.first <= start};
}

// For a recurrence whose step is one thread's work. A warp runs each leg: its lanes fetch inputs
// and publish outputs side by side, and the first takes the steps in between.
template <typename Rule> __global__ void __launch_bounds__(WARP) run_legs(THE_JOB)
{
    __shared__ typename Rule::input inputs[WARP];
    __shared__ typename Rule::output outputs[WARP];
    const leg leg = leg_of(Rule::items(job), Rule::LEG_ITEMS);
    if (leg.run.count() <= 0)
        return;
    typename Rule::state state = leg.is_cold ? typename Rule::state{} : Rule::legs(job)[leg.index];
    for (int64_t first = leg.run.first; first < leg.run.end; first += WARP) {
        const int64_t own = first + lane_index();
        if (own < leg.run.end)
            inputs[lane_index()] = Rule::fetch(job, own);
        __syncwarp();
        const int count = static_cast<int>(fewer(leg.run.end - first, WARP));
        for (int i = 0; i < count && lane_index() == 0; i++)
            outputs[i] = Rule::step(job, state, inputs[i]);
        __syncwarp();
        if (own >= leg.first_own && own < leg.run.end)
            Rule::publish(job, own, outputs[lane_index()]);
    }
    if (lane_index() == 0)
        Rule::legs(job)[leg.index] = state;
}

template <typename Rule> void queue_relay(job_queue &queue, int64_t most_items)
{
    queue.run(run_legs<Rule>, legs_for(most_items, Rule::LEG_ITEMS), WARP, WARP);
}
