// Runs a recurrence in parallel, provided that its state depends only on recent input.
//
// The stream is cut into chunks at fixed places, and a block of threads takes each. It starts cold
// some chunks early, and discards the results of that warm-up. If the job ends first, it saves its
// state for the next job. So a short job costs few steps, and a long one at most a warm-up and a
// chunk.
#pragma once

#include "gpu/base/reduction.cuh"
#include "gpu/base/stage.cuh"

#include "dsp/base/numbers.h"

// The warm-up's length, in chunks. With more, and so shorter, chunks the longest run would shrink
// by little, and every step is computed this many times over.
constexpr int64_t WARM_UP_CHUNKS = 8;

// The most chunks that have work, warm-up included, in so many consecutive items.
constexpr int64_t chunks_for(int64_t items, int64_t chunk_items)
{
    return items == 0 ? 0 : items / chunk_items + WARM_UP_CHUNKS + 2;
}

struct chunk {
    int64_t index;
    range run;         // its steps within the job; the count may be negative
    int64_t first_own; // where the warm-up ends, and results begin to count
    bool is_cold;      // the warm-up begins in this job, so there is no saved state
};

// The chunk that this block takes.
__device__ inline chunk chunk_of(range items, int64_t chunk_items)
{
    const int64_t index = items.first / chunk_items + blockIdx.x;
    const int64_t start = maximum{}((index - WARM_UP_CHUNKS) * chunk_items, int64_t{0});
    const int64_t finish = (index + 1) * chunk_items;
    return {index,
            {maximum{}(items.first, start), minimum{}(items.end, finish)},
            index * chunk_items,
            items.first <= start};
}

// For a recurrence whose step is one thread's work. A warp takes each chunk: its lanes fetch 32
// inputs side by side, the first lane takes those steps, and all publish the outputs.
//
// A Recurrence has the types input, state and output, the constant CHUNK_ITEMS, a ring
// chunk_states, and the functions items, fetch, step and publish.
template <typename Recurrence> __device__ void run_chunks(const Recurrence &recurrence)
{
    using state_type = typename Recurrence::state;
    __shared__ typename Recurrence::input inputs[WARP];
    __shared__ typename Recurrence::output outputs[WARP];
    const chunk chunk = chunk_of(recurrence.items(), Recurrence::CHUNK_ITEMS);
    if (chunk.run.count() <= 0)
        return;
    state_type state = chunk.is_cold ? state_type{} : recurrence.chunk_states[chunk.index];
    for (int64_t first = chunk.run.first; first < chunk.run.end; first += WARP) {
        const int64_t own = first + lane_index();
        if (own < chunk.run.end)
            inputs[lane_index()] = recurrence.fetch(own);
        __syncwarp();
        const int count = static_cast<int>(fewer(chunk.run.end - first, WARP));
        for (int i = 0; i < count && lane_index() == 0; i++)
            outputs[i] = recurrence.step(state, inputs[i]);
        __syncwarp();
        if (own >= chunk.first_own && own < chunk.run.end)
            recurrence.publish(own, outputs[lane_index()]);
    }
    if (lane_index() == 0)
        recurrence.chunk_states[chunk.index] = state;
}

template <typename Recurrence>
void queue_chunks(launch_list &queue, const Recurrence &recurrence, int64_t most_items)
{
    queue.run<run_chunks<Recurrence>, WARP>(chunks_for(most_items, Recurrence::CHUNK_ITEMS),
                                            recurrence);
}
