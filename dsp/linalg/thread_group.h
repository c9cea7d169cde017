// A thread group lets the solver and the equalizer be written once for the CPU and the GPU. All its
// members run the same code and take the same branches, and each does its share of every loop. Here
// the group is a single CPU thread with SIMD kernels. For CUDA, gpu/linalg/thread_group.cuh gives
// the same names for a thread block or a whole grid.
#pragma once

#include "dsp/linalg/solver.h"

#ifndef __CUDACC__
#include "dsp/linalg/kernels.h"

#define GROUP_INLINE static inline

struct thread_group {
    enum simd_level simd;
};

// A member's share of the items. It is the same in every loop, so a member may read its own
// results back without waiting.
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration cannot take them
#define FOR_SHARE(group, item, count) for (int item = ((void)(group), 0); item < (count); item++)

// A barrier: after it, every member sees what all have written.
GROUP_INLINE void thread_group_wait(struct thread_group *group)
{
    (void)group;
}

// The next two are barriers as well, and give every member the same result.
GROUP_INLINE double thread_group_sum(struct thread_group *group, double own)
{
    (void)group;
    return own;
}

// y = A x; returns |y|^2.
GROUP_INLINE double thread_group_multiply(struct thread_group *group, struct matrix a,
                                          const double *x, double *y)
{
    return linalg_kernels_for(group->simd)->multiply(a, x, y);
}

// x = A'y. Until the next barrier, a member sees only its own share of x.
GROUP_INLINE void thread_group_multiply_transposed(struct thread_group *group, struct matrix a,
                                                   const double *y, double *x)
{
    linalg_kernels_for(group->simd)->multiply_transposed(a, y, x);
}
#endif
