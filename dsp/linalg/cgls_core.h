// CGLS: the conjugate gradient method of Hestenes and Stiefel (1952) for least squares. It solves
// the normal equations (A'A + ridge) x = A'b without forming A'A, whose rounding would square the
// error. With the residual r = b - A x, the gradient g = A'r - ridge x and the direction p, an
// iteration is
//
//     p = g + beta p,    beta = |g|^2 / |last g|^2,
//     x += alpha p,      r -= alpha A p,      alpha = |g|^2 / (|A p|^2 + ridge |p|^2).
//
// It is written for a thread group, so the CPU and the GPU both read this file. The batched solver
// runs it on dense matrices of doubles, and the equalizer on a transform in floats. So these must
// be defined before it is included:
//
//   cgls_real                  the type of the numbers
//   cgls_matrix                a type that stands for A, with the members `rows` and `columns`
//   cgls_multiply              as thread_group_multiply
//   cgls_multiply_transposed   as thread_group_multiply_transposed
//   cgls_energy                the square of a vector's length; it is a barrier too
#pragma once

#include "dsp/linalg/thread_group.h"

struct cgls {
    cgls_matrix a;
    cgls_real ridge;
    cgls_real *residual, *image;     // r, and A p
    cgls_real *gradient, *direction; // g and p
    cgls_real gradient_energy;
    int iterations;
};

GROUP_INLINE void cgls_update_gradient(struct thread_group *group, struct cgls *run,
                                       const cgls_real *x)
{
    cgls_multiply_transposed(group, run->a, run->residual, run->gradient);
    FOR_SHARE (group, i, run->a.columns)
        run->gradient[i] -= run->ridge * x[i];
    run->gradient_energy = cgls_energy(group, run->gradient, run->a.columns);
}

// Returns the new direction's energy. At first the old direction is undefined, and is not read.
GROUP_INLINE cgls_real cgls_update_direction(struct thread_group *group, struct cgls *run,
                                             cgls_real beta)
{
    FOR_SHARE (group, i, run->a.columns)
        run->direction[i] = run->gradient[i] + (beta > 0 ? beta * run->direction[i] : 0);
    return cgls_energy(group, run->direction, run->a.columns);
}

// Goes on from the residual and the gradient at `x`. NaN fails the comparison, and so ends the loop
// too.
GROUP_INLINE void cgls_iterate(struct thread_group *group, struct cgls *run, cgls_real *x,
                               cgls_real goal_energy, int most_iterations)
{
    cgls_real beta = 0;
    for (; run->gradient_energy > goal_energy && run->iterations < most_iterations;
         run->iterations++) {
        const cgls_real direction_energy = cgls_update_direction(group, run, beta);
        const cgls_real image_energy = cgls_multiply(group, run->a, run->direction, run->image);
        const cgls_real last_energy = run->gradient_energy;
        const cgls_real alpha = last_energy / (image_energy + run->ridge * direction_energy);
        FOR_SHARE (group, i, run->a.columns)
            x[i] += alpha * run->direction[i];
        FOR_SHARE (group, i, run->a.rows)
            run->residual[i] -= alpha * run->image[i];
        thread_group_wait(group);
        cgls_update_gradient(group, run, x);
        beta = run->gradient_energy / last_energy;
    }
}
