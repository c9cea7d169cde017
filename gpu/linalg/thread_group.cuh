// The CUDA side of dsp/linalg/thread_group.h: threads that run the same code and share out every
// loop, with their barrier, their sum and their matrix products. The solver and the equalizer's fit
// are written once on these. Sums are taken in a fixed order, so results repeat.
#pragma once

#include <cooperative_groups.h>
#include <stddef.h>

#include "gpu/base/reduction.cuh"

extern "C" {
#include "dsp/linalg/solver.h"
}

// Inlined throughout, a block's size and a fixed matrix's shape become constants in every loop.
#define GROUP_INLINE static __forceinline__ __device__

// In each block. A file whose problems are small may define it first.
#ifndef GROUP_THREADS
#define GROUP_THREADS 512
#endif

// Either one block, or all those of a cooperative launch.
struct thread_group {
    int member, members;
    double *partial_sums; // room for one from each member, or for a row of a matrix if that is more
    double *block_sums;   // for a grid: two from each block
    int turn;             // which of the two
};

GROUP_INLINE struct thread_group block_group(double *partial_sums)
{
    return {thread_index(), GROUP_THREADS, partial_sums, nullptr, 0};
}

GROUP_INLINE struct thread_group grid_wide_group(double *partial_sums, double *block_sums)
{
    return {static_cast<int>(item_index(1)), static_cast<int>(gridDim.x) * GROUP_THREADS,
            partial_sums, block_sums, 0};
}

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot take them
#define FOR_SHARE(group, item, count)                                                              \
    for (int item = (group)->member; item < (count); item += (group)->members)
// NOLINTEND(bugprone-macro-parentheses)

GROUP_INLINE void thread_group_wait(struct thread_group *group)
{
    if (group->members > GROUP_THREADS)
        cooperative_groups::this_grid().sync();
    else
        __syncthreads();
}

GROUP_INLINE double thread_group_sum(struct thread_group *group, double own)
{
    const double of_block = block_reduce<GROUP_THREADS>(own);
    const int blocks = group->members / GROUP_THREADS;
    if (blocks == 1)
        return of_block;
    // A quick block may write its next sum while a slow one still reads these.
    group->turn ^= 1;
    double *sums = group->block_sums + static_cast<ptrdiff_t>(group->turn) * blocks;
    if (thread_index() == 0)
        sums[blockIdx.x] = of_block;
    thread_group_wait(group);
    double share = 0;
    for (int block = thread_index(); block < blocks; block += GROUP_THREADS)
        share += sums[block];
    return block_reduce<GROUP_THREADS>(share);
}

// The dot product of `count` elements from each of two arrays. A batch of loads is issued
// before the first is used, which is what fills the memory's pipeline.
GROUP_INLINE double strided_dot(const double *a, ptrdiff_t a_stride, const double *b,
                                ptrdiff_t b_stride, int count)
{
    constexpr int BATCH = 8;
    double sum = 0;
    for (int first = 0; first < count; first += BATCH) {
        double loaded[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            loaded[i] = first + i < count ? a[(first + i) * a_stride] : 0;
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (first + i < count)
                sum += loaded[i] * b[(first + i) * b_stride];
    }
    return sum;
}

// How many of the first `count` items are `first`, `first + stride` and so on.
GROUP_INLINE int strided_count(int count, int first, int stride)
{
    return (count - first + stride - 1) / stride;
}

// A warp takes each row. Short rows get fewer lanes, whose sums are then sooner joined.
GROUP_INLINE double thread_group_multiply(struct thread_group *group, struct matrix a,
                                          const double *x, double *y)
{
    constexpr int FEWEST_LANES = 4; // their doubles fill a sector of memory
    constexpr int SHORT_ROW = 256;
    const int lanes = a.columns <= SHORT_ROW ? FEWEST_LANES : WARP;
    const int lane = group->member % lanes;
    double energy = 0;
    for (int first_row = 0; first_row < a.rows; first_row += group->members / lanes) {
        const int row = first_row + group->member / lanes;
        double sum = 0;
        if (row < a.rows && lane < a.columns)
            sum = strided_dot(a.elements + static_cast<ptrdiff_t>(row) * a.columns + lane, lanes,
                              x + lane, lanes, strided_count(a.columns, lane, lanes));
        sum = warp_reduce(sum, lanes);
        if (row < a.rows && lane == 0) {
            y[row] = sum;
            energy += sum * sum;
        }
    }
    return thread_group_sum(group, energy);
}

// The rows are dealt out into as many parts as keep the group busy, and a thread sums one column of
// one part.
GROUP_INLINE void thread_group_multiply_transposed(struct thread_group *group, struct matrix a,
                                                   const double *y, double *x)
{
    constexpr int MOST_PARTS = 64; // one thread adds them up
    const int parts = max(1, min(min(group->members / a.columns, a.rows), MOST_PARTS));
    FOR_SHARE (group, item, parts * a.columns) {
        const int part = item / a.columns;
        group->partial_sums[item] =
            strided_dot(a.elements + item, static_cast<ptrdiff_t>(parts) * a.columns, y + part,
                        parts, strided_count(a.rows, part, parts));
    }
    thread_group_wait(group);
    FOR_SHARE (group, column, a.columns) {
        double sum = 0;
#pragma unroll 8
        for (int part = 0; part < parts; part++)
            sum += group->partial_sums[part * a.columns + column];
        x[column] = sum;
    }
}
