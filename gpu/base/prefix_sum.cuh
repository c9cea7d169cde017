// An inclusive prefix sum, or running maximum, of integers along the stream. Integers never round,
// so the result does not depend on the order of the additions, or on where a job begins.
//
// One kernel scans each tile of 1,024 items, and a second adds to it the totals of the tiles
// before. A Scan has the type join, the functions items, value and result, and the scratch array
// tile_totals, with an element for each tile.
#pragma once

#include "gpu/base/reduction.cuh"
#include "gpu/base/stage.cuh"

// The first tile carries on from the last result of the job before.
template <typename Scan> __device__ void scan_tiles(const Scan &scan)
{
    const typename Scan::join join;
    const range items = scan.items();
    const int64_t index = items.first + item_index(1);
    int64_t value = index < items.end ? scan.value(index) : 0;
    if (index == items.first)
        value = join(value, static_cast<int64_t>(scan.result(index - 1)));
    value = block_scan(value, join);
    if (index < items.end)
        scan.result(index) = value;
    if (thread_index() == SCAN_THREADS - 1)
        scan.tile_totals[blockIdx.x] = value;
}

template <typename Scan> __device__ void join_tiles(const Scan &scan)
{
    const typename Scan::join join;
    int64_t before = 0;
    for (unsigned tile = lane_index(); tile < blockIdx.x; tile += WARP)
        before = join(before, scan.tile_totals[tile]);
    before = warp_reduce(before, WARP, join);
    const range items = scan.items();
    const int64_t index = items.first + item_index(1);
    if (index < items.end)
        scan.result(index) = join(before, static_cast<int64_t>(scan.result(index)));
}

template <typename Scan>
void queue_prefix_sum(launch_list &queue, const Scan &scan, int64_t most_items)
{
    const int64_t tiles = blocks_for(most_items, SCAN_THREADS);
    queue.run<scan_tiles<Scan>, SCAN_THREADS>(tiles, scan);
    if (tiles > 1)
        queue.run<join_tiles<Scan>, SCAN_THREADS>(tiles, scan);
}
