// The checks that every solver makes, and the solver on one core, which takes a batch's systems in
// turn.
#include "dsp/linalg/solver.h"

#include "dsp/base/memory.h"
#include "dsp/linalg/solver_core.h"

// Over any machine's memory, and far from where a count of bytes would overflow.
#define MOST_ELEMENTS 1e13
#define MOST_ROWS     1e9 // an int counts them

bool solver_check_shape(struct solver_shape shape, struct error *error)
{
    if (shape.columns == 0 || shape.systems == 0)
        return error_set(error, "a solver needs at least one system and one unknown");
    if (shape.rows < shape.columns)
        return error_set(error, "%zu equations are too few for %zu unknowns", shape.rows,
                         shape.columns);
    const double all_rows = (double)shape.systems * (double)shape.rows;
    return (all_rows <= MOST_ROWS && all_rows * (double)shape.columns <= MOST_ELEMENTS) ||
           error_set(error, "%zu systems of %zu by %zu are too large", shape.systems, shape.rows,
                     shape.columns);
}

bool solver_check_goal(struct solver_goal goal, struct error *error)
{
    if (!(goal.ridge >= 0 && isfinite(goal.ridge)))
        return error_set(error, "the ridge is %g, not a number from 0 up", goal.ridge);
    if (!(goal.tolerance > 0 && goal.tolerance < 1))
        return error_set(error, "the tolerance is %g, not between 0 and 1", goal.tolerance);
    return goal.most_iterations >= 0 ||
           error_set(error, "the limit on iterations is %d, not 0 or more", goal.most_iterations);
}

struct cpu_solver {
    struct solver base;
    struct solver_shape shape;
    struct thread_group group;
    double *matrices, *scratch;
};

static size_t matrices_bytes(struct solver_shape shape)
{
    return shape.systems * shape.rows * shape.columns * sizeof(double);
}

static bool load(struct solver *base, const double *matrices, struct error *error)
{
    (void)error;
    struct cpu_solver *solver = (struct cpu_solver *)base;
    memcpy(solver->matrices, matrices, matrices_bytes(solver->shape));
    return true;
}

static bool solve(struct solver *base, const double *right_sides, struct solver_goal goal,
                  double *solutions, struct solver_outcome *outcomes, struct error *error)
{
    struct cpu_solver *solver = (struct cpu_solver *)base;
    const struct solver_shape shape = solver->shape;
    if (!solver_check_goal(goal, error))
        return false;
    for (size_t system = 0; system < shape.systems; system++) {
        const struct matrix a = {solver->matrices + system * shape.rows * shape.columns,
                                 (int)shape.rows, (int)shape.columns};
        outcomes[system] = cgls_solve(&solver->group, a, right_sides + system * shape.rows, goal,
                                      solutions + system * shape.columns, solver->scratch);
    }
    return true;
}

static void destroy(struct solver *base)
{
    struct cpu_solver *solver = (struct cpu_solver *)base;
    free(solver->matrices);
    free(solver->scratch);
    free(solver);
}

struct solver *cpu_solver_create(struct solver_shape shape, enum simd_level simd,
                                 struct error *error)
{
    if (!solver_check_shape(shape, error) || !simd_check(simd, error))
        return NULL;
    struct cpu_solver *solver = allocate_aligned(sizeof *solver, error);
    if (!solver)
        return NULL;
    *solver = (struct cpu_solver){.base = {load, solve, destroy}, .shape = shape, .group = {simd}};
    const size_t scratch_bytes = cgls_scratch_doubles(shape.rows, shape.columns) * sizeof(double);
    if ((solver->matrices = allocate_aligned(matrices_bytes(shape), error)) &&
        (solver->scratch = allocate_aligned(scratch_bytes, error)))
        return &solver->base;
    destroy(&solver->base);
    return NULL;
}
