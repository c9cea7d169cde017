// Running totals or maxima of integers along the stream. These never round, so any order will do.
#pragma once

#include "gpu/base/reduction.cuh"
#include "gpu/receiver/stages.cuh"

// Each block scans a tile. The first carries on from the job before.
template <typename Rule> __global__ void __launch_bounds__(SCAN_THREADS) scan_tiles(THE_JOB)
{
    const typename Rule::join join;
    const range items = Rule::items(job);
    const int64_t index = items.first + item_index(1);
    int64_t value = index < items.end ? Rule::value(job, index) : 0;
    if (index == items.first)
        value = join(value, static_cast<int64_t>(Rule::result(job, index - 1)));
    value = scan_block(value, join);
    if (index < items.end)
        Rule::result(job, index) = value;
    if (thread_index() == SCAN_THREADS - 1)
        job.scan_totals[blockIdx.x] = value;
}

template <typename Rule> __global__ void __launch_bounds__(SCAN_THREADS) join_tiles(THE_JOB)
{
    const typename Rule::join join;
    int64_t before = 0;
    for (unsigned tile = lane_index(); tile < blockIdx.x; tile += WARP)
        before = join(before, job.scan_totals[tile]);
    before = across_lanes(before, WARP, join);
    const range items = Rule::items(job);
    const int64_t index = items.first + item_index(1);
    if (index < items.end)
        Rule::result(job, index) = join(before, static_cast<int64_t>(Rule::result(job, index)));
}

template <typename Rule> void queue_scan(job_queue &queue, int64_t most_items)
{
    queue.run(scan_tiles<Rule>, most_items, 1, SCAN_THREADS);
    if (most_items > SCAN_THREADS)
        queue.run(join_tiles<Rule>, most_items, 1, SCAN_THREADS);
}
