// One of the batched solver's systems: the iteration of cgls_core.h, for a dense matrix in double
// precision. Around that are a restart from the true residual, a rank test, and checks of the range
// of doubles. It is written for a thread group, so the CPU and the GPU both read this file.
#pragma once

#include <float.h>
#include <math.h>

#include "dsp/base/random.h"
#include "dsp/linalg/solver.h"
#include "dsp/linalg/thread_group.h"

typedef double cgls_real;
typedef struct matrix cgls_matrix;
#define cgls_multiply            thread_group_multiply
#define cgls_multiply_transposed thread_group_multiply_transposed

GROUP_INLINE double cgls_energy(struct thread_group *group, const double *vector, int count)
{
    double energy = 0;
    FOR_SHARE (group, i, count)
        energy += vector[i] * vector[i];
    return thread_group_sum(group, energy);
}

#include "dsp/linalg/cgls_core.h"

// The rank test iterates to a double's precision. If A is singular, what is then left of the random
// probe has a length of about 1, and is under the limit by chance once in 100,000 times.
#define PROBE_TOLERANCE 1e-16
#define MOST_PROBE_LEFT 1e-5
// Squares below this have lost digits to underflow.
#define LEAST_SAFE_ENERGY (DBL_MIN / DBL_EPSILON)

PORTABLE size_t cgls_scratch_doubles(size_t rows, size_t columns)
{
    return 2 * rows + 3 * columns;
}

// Works the residual and the gradient out afresh. A null `b` is all zeros.
GROUP_INLINE void cgls_start(struct thread_group *group, struct cgls *run, const double *b,
                             const double *x)
{
    thread_group_multiply(group, run->a, x, run->image);
    FOR_SHARE (group, i, run->a.rows)
        run->residual[i] = (b ? b[i] : 0) - run->image[i];
    thread_group_wait(group);
    cgls_update_gradient(group, run, x);
}

// The iteration never moves within A's null space. So solving A x = 0 from a random guess leaves
// just the part of the guess that lies in it.
GROUP_INLINE enum solver_status cgls_test_rank(struct thread_group *group, struct cgls run,
                                               double *probe, int most_iterations)
{
    FOR_SHARE (group, i, run.a.columns)
        probe[i] = (double)(int64_t)random_at((uint64_t)i) * 0x1p-62;
    thread_group_wait(group);
    cgls_start(group, &run, NULL, probe);
    const double goal_energy = run.gradient_energy * PROBE_TOLERANCE * PROBE_TOLERANCE;
    cgls_iterate(group, &run, probe, goal_energy, most_iterations);

    double left_energy = 0;
    FOR_SHARE (group, i, run.a.columns)
        left_energy += probe[i] * probe[i];
    if (thread_group_sum(group, left_energy) <= MOST_PROBE_LEFT * MOST_PROBE_LEFT)
        return SOLVER_SOLVED;
    if (!isfinite(run.gradient_energy))
        return SOLVER_OUT_OF_RANGE;
    return run.gradient_energy <= goal_energy ? SOLVER_SINGULAR : SOLVER_NOT_CONVERGED;
}

// The updated residual drifts from the true one, so only a fresh one can end the solve. If that
// is too large, the iteration starts again from it, for as long as that helps.
GROUP_INLINE enum solver_status cgls_converge(struct thread_group *group, struct cgls *run,
                                              const double *b, double *x, double goal_energy,
                                              int most_iterations)
{
    for (double last_energy = DBL_MAX;;) {
        cgls_start(group, run, b, x);
        if (!isfinite(run->gradient_energy))
            return SOLVER_OUT_OF_RANGE;
        if (run->gradient_energy <= goal_energy)
            return SOLVER_SOLVED;
        if (run->gradient_energy >= last_energy || run->iterations >= most_iterations)
            return SOLVER_NOT_CONVERGED;
        last_energy = run->gradient_energy;
        cgls_iterate(group, run, x, goal_energy, most_iterations);
    }
}

// Whether any term of A'b is too small for a double, so that a sum of zero proves nothing.
GROUP_INLINE bool cgls_terms_underflow(struct thread_group *group, struct matrix a, const double *b)
{
    double lost = 0;
    FOR_SHARE (group, row, a.rows) {
        const double *elements = a.elements + (size_t)row * (size_t)a.columns;
        for (int column = 0; b[row] != 0 && column < a.columns; column++)
            lost += elements[column] != 0 && fabs(elements[column] * b[row]) < DBL_MIN;
    }
    return thread_group_sum(group, lost) > 0;
}

// `x` holds the guess, and then the solution. A barrier must come between writing the inputs and
// this call. Every member sees `x` afterwards.
GROUP_INLINE struct solver_outcome cgls_solve(struct thread_group *group, struct matrix a,
                                              const double *b, struct solver_goal goal, double *x,
                                              double *scratch)
{
    double *column_scratch = scratch + 2 * (size_t)a.rows;
    struct cgls run = {
        a, goal.ridge, scratch, scratch + a.rows, column_scratch, column_scratch + a.columns, 0, 0};
    struct solver_outcome outcome = {SOLVER_SOLVED, 0};
    if (goal.ridge == 0 && !goal.has_full_rank)
        outcome.status =
            cgls_test_rank(group, run, run.direction + a.columns, goal.most_iterations);
    if (outcome.status != SOLVER_SOLVED)
        return outcome;

    // The tolerance is a share of A'b. Where that is zero, so is the solution, whatever the guess.
    thread_group_multiply_transposed(group, a, b, run.gradient);
    double energy = 0;
    double nonzero = 0;
    FOR_SHARE (group, i, a.columns) {
        energy += run.gradient[i] * run.gradient[i];
        nonzero += run.gradient[i] != 0;
    }
    const double goal_energy = goal.tolerance * goal.tolerance * thread_group_sum(group, energy);
    if (thread_group_sum(group, nonzero) == 0 && !cgls_terms_underflow(group, a, b)) {
        FOR_SHARE (group, i, a.columns)
            x[i] = 0;
        thread_group_wait(group);
    } else if (goal_energy >= LEAST_SAFE_ENERGY && isfinite(goal_energy)) {
        outcome.status = cgls_converge(group, &run, b, x, goal_energy, goal.most_iterations);
        outcome.iterations = run.iterations;
    } else {
        outcome.status = SOLVER_OUT_OF_RANGE;
    }
    return outcome;
}
