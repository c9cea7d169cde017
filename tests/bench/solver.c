// Conjugate gradients on random general systems, on a core and on a GPU, beside pivoted LU.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "dsp/base/numbers.h"
#include "gpu/bench/gpu_bench.h"
#include "gpu/pcmfm/cuda_detector.h"
#include "tests/bench/bench.h"
#include "tests/support/linear_system.h"
#include "tests/support/link.h"

#define LARGEST_ON_A_CORE 3000 // which takes a minute
#define WORST_ERROR       1e-6
#define REPEATED_BELOW_S  1.0 // a longer solve is timed once

// The error shows whether each matrix had full rank, so the solver is spared its test.
static const struct solver_goal GOAL = {
    .tolerance = 1e-13, .most_iterations = 100000, .has_full_rank = true};

// What was not run has NaN for its figures.
struct timing {
    double load_s, solve_s, error;
    int iterations;
};

static const struct timing NOT_RUN = {(double)NAN, (double)NAN, (double)NAN, 0};

struct solving {
    const struct linear_systems *systems;
    struct solver *solver;
    double *x;
    struct solver_outcome *outcomes;
    struct error *error;
    bool worked;
};

static void solve_from_zero(void *context)
{
    struct solving *run = context;
    const struct solver_shape shape = run->systems->shape;
    memset(run->x, 0, shape.systems * shape.columns * sizeof *run->x);
    run->worked = run->worked && run->solver->solve(run->solver, run->systems->right_sides, GOAL,
                                                    run->x, run->outcomes, run->error);
}

// Destroys the solver, which may be NULL after a failure.
static bool time_solver(struct solver *solver, const struct linear_systems *systems,
                        struct timing *timing, struct error *error)
{
    if (!solver)
        return false;
    const struct solver_shape shape = systems->shape;
    struct solving run = {systems,
                          solver,
                          must_allocate(shape.systems * shape.columns, sizeof *run.x),
                          must_allocate(shape.systems, sizeof *run.outcomes),
                          error,
                          true};
    const double began_s = clock_now_s();
    run.worked = solver->load(solver, systems->matrices, error);
    timing->load_s = clock_now_s() - began_s;
    solve_from_zero(&run);
    timing->solve_s = clock_now_s() - began_s - timing->load_s;
    if (timing->solve_s < REPEATED_BELOW_S)
        timing->solve_s = median_seconds(solve_from_zero, &run);

    timing->iterations = run.outcomes->iterations;
    timing->error = relative_error(run.x, systems->truths, shape.systems * shape.columns);
    for (size_t system = 0; run.worked && system < shape.systems; system++)
        if (run.outcomes[system].status != SOLVER_SOLVED || !(timing->error <= WORST_ERROR))
            run.worked = error_set(error, "at n = %zu, the status is %d and the error %.1e",
                                   shape.columns, (int)run.outcomes[system].status, timing->error);
    free(run.x);
    free(run.outcomes);
    solver->destroy(solver);
    return run.worked;
}

static bool time_lu(const struct linear_systems *system, bool is_on_gpu, struct timing *timing,
                    struct error *error)
{
    const size_t n = system->shape.rows;
    double *x = memcpy(must_allocate(n, sizeof *x), system->right_sides, n * sizeof *x);
    double *a = memcpy(must_allocate(n * n, sizeof *a), system->matrices, n * n * sizeof *a);
    bool worked = true;
    if (is_on_gpu) {
#ifdef BENCH_HAS_CUDA
        worked = gpu_solve_by_lu(a, x, (int)n, &timing->solve_s, error);
#else
        worked = error_set(error, "this program was built without CUDA");
#endif
    } else {
        const double began_s = clock_now_s();
        solve_by_elimination(a, x, n);
        timing->solve_s = clock_now_s() - began_s;
    }
    timing->error = relative_error(x, system->truths, n);
    free(a);
    free(x);
    return worked;
}

static void print_figure(double figure, bool is_error)
{
    if (isnan(figure))
        printf(" %9s", "-");
    else
        printf(is_error ? " %9.1e" : " %9.4g", figure);
}

// `bytes_per_s` is NaN without a GPU.
static bool run_size(size_t n, double diagonal, double bytes_per_s, struct error *error)
{
    const struct solver_shape shape = {n, n, 1};
    struct linear_systems system = linear_systems_draw(shape, diagonal, 1);
    struct timing cpu = NOT_RUN, gpu = NOT_RUN, cpu_lu = NOT_RUN, gpu_lu = NOT_RUN;
    const bool worked =
        (n > LARGEST_ON_A_CORE ||
         (time_solver(cpu_solver_create(shape, simd_best_level(), error), &system, &cpu, error) &&
          time_lu(&system, false, &cpu_lu, error))) &&
        (isnan(bytes_per_s) ||
         (time_solver(cuda_solver_create(shape, 0, error), &system, &gpu, error) &&
          time_lu(&system, true, &gpu_lu, error)));
    linear_systems_free(&system);
    if (!worked)
        return false;

    // An iteration reads the matrix twice.
    const double read_bytes = 2.0 * gpu.iterations * (double)(n * n * sizeof(double));
    const double figures[] = {1e3 * cpu.solve_s,
                              1e3 * gpu.solve_s,
                              1e3 * gpu.load_s,
                              cpu.solve_s / gpu.solve_s,
                              100 * read_bytes / gpu.solve_s / bytes_per_s,
                              1e3 * cpu_lu.solve_s,
                              1e3 * gpu_lu.solve_s};
    const double errors[] = {cpu.error, gpu.error, cpu_lu.error, gpu_lu.error};
    printf("%5zu %10d", n, isnan(bytes_per_s) ? cpu.iterations : gpu.iterations);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        print_figure(figures[i], false);
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        print_figure(errors[i], true);
    printf("\n");
    return true;
}

static bool run_sizes(bool is_dominant, double bytes_per_s, struct error *error)
{
    printf("\nSolver: elements uniform from -1 to 1%s. Times in ms.\n",
           is_dominant ? ", and n added to the diagonal" : "");
    printf("    n iterations   CG core    CG GPU    upload  core/GPU  %% of mem   LU core    LU GPU"
           "  err core   err GPU  e LU core  e LU GPU\n");
    const size_t sizes[] = {500, 1000, 2000, 3000, 4000, 6000, 8000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if ((sizes[i] <= LARGEST_ON_A_CORE || !isnan(bytes_per_s)) &&
            !run_size(sizes[i], is_dominant ? (double)sizes[i] : 0, bytes_per_s, error))
            return false;
    return true;
}

static bool run_batch(bool has_gpu, struct error *error)
{
    const struct solver_shape shape = {128, 64, 2048};
    struct linear_systems systems = linear_systems_draw(shape, 0, 1);
    struct timing cpu = NOT_RUN, gpu = NOT_RUN;
    const bool worked =
        time_solver(cpu_solver_create(shape, simd_best_level(), error), &systems, &cpu, error) &&
        (!has_gpu || time_solver(cuda_solver_create(shape, 0, error), &systems, &gpu, error));
    linear_systems_free(&systems);
    if (!worked)
        return false;
    printf("\nSolver: a batch of %zu systems of %zu by %zu, about %d iterations each.\n",
           shape.systems, shape.rows, shape.columns, cpu.iterations);
    printf("core: %.2f ms, error %.1e\n", 1e3 * cpu.solve_s, cpu.error);
    if (has_gpu)
        printf("GPU:  %.2f ms, error %.1e\n", 1e3 * gpu.solve_s, gpu.error);
    return true;
}

bool bench_solver(struct error *error)
{
    double bytes_per_s = (double)NAN;
#ifdef BENCH_HAS_CUDA
    struct cuda_device device;
    if (cuda_find_device(0, &device, error)) {
        if (!gpu_measure_bandwidth(&bytes_per_s, error))
            return false;
        printf("\n%s: a copy reads and writes %.0f GB/s\n", device.name, bytes_per_s / 1e9);
    }
#endif
    return run_sizes(false, bytes_per_s, error) && run_sizes(true, bytes_per_s, error) &&
           run_batch(!isnan(bytes_per_s), error);
}
