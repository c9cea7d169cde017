// The solver, with each set of CPU kernels and on a GPU, against known answers and elimination.
#include "tests/support/gpu_check.h"
#include "tests/support/linear_system.h"
#include "tests/support/link.h"

enum {
    ON_CUDA = SIMD_LEVEL_COUNT,
    MOST_SYSTEMS = 6,
    MOST_UNKNOWNS = 1024, // in a whole batch
};

static const struct solver_goal EXACT = {.tolerance = 1e-13, .most_iterations = 500};

struct trial {
    struct linear_systems systems;
    struct solver *solver;
    double x[MOST_UNKNOWNS];
    struct solver_outcome outcomes[MOST_SYSTEMS];
};

static struct solver *create(void **state, struct solver_shape shape, struct error *error)
{
    if (*(int *)*state == ON_CUDA)
        return cuda_solver_create(shape, gpu_or_skip(), error);
    return cpu_solver_create(shape, level_under_test(state), error);
}

static struct trial begin(void **state, struct solver_shape shape, double diagonal)
{
    struct error error;
    struct solver *solver = must_have(create(state, shape, &error), &error);
    return (struct trial){linear_systems_draw(shape, diagonal, shape.rows), solver, {0}, {{0}}};
}

// Returns the first system's status.
static enum solver_status solve(struct trial *trial, struct solver_goal goal)
{
    struct error error;
    struct solver *solver = trial->solver;
    if (!solver->load(solver, trial->systems.matrices, &error) ||
        !solver->solve(solver, trial->systems.right_sides, goal, trial->x, trial->outcomes, &error))
        fail_msg("%s", error.text);
    return trial->outcomes[0].status;
}

static double error_of(const struct trial *trial, size_t system)
{
    const size_t count = trial->systems.shape.columns;
    return relative_error(trial->x + system * count, trial->systems.truths + system * count, count);
}

static void end(struct trial *trial)
{
    trial->solver->destroy(trial->solver);
    linear_systems_free(&trial->systems);
}

// The sizes lie either side of the vectors' widths, and of where a GPU uses its whole grid.
static void systems_of_any_shape_are_solved(void **state)
{
    const struct {
        struct solver_shape shape;
        double diagonal;
    } cases[] = {{{1, 1, 1}, 2},       {{3, 3, 1}, 0},      {{33, 33, 1}, 0},
                 {{101, 7, 1}, 0},     {{128, 122, 1}, 40}, {{263, 259, 2}, 100},
                 {{601, 601, 1}, 600}, {{9000, 17, 1}, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trial trial = begin(state, cases[i].shape, cases[i].diagonal);
        solve(&trial, EXACT);
        for (size_t system = 0; system < cases[i].shape.systems; system++) {
            assert_int_equal(trial.outcomes[system].status, SOLVER_SOLVED);
            assert_near(error_of(&trial, system), 0, 1e-9);
        }
        end(&trial);
    }
}

static void a_ridge_and_noise_give_the_answer_of_the_normal_equations(void **state)
{
    enum {
        ROWS = 40,
        N = 9
    };
    for (int ridge = 0; ridge <= 5; ridge += 5) {
        struct trial trial = begin(state, (struct solver_shape){ROWS, N, 1}, 0);
        double normal[N][N] = {{0}};
        double expected[N] = {0};
        uint64_t seed = 1;
        for (size_t row = 0; row < ROWS; row++) {
            const double *a = trial.systems.matrices + row * N;
            trial.systems.right_sides[row] += draw(&seed, -1, 1);
            for (int i = 0; i < N; i++) {
                expected[i] += a[i] * trial.systems.right_sides[row];
                for (int j = 0; j < N; j++)
                    normal[i][j] += a[i] * a[j] + (row == 0 && i == j ? ridge : 0);
            }
        }
        solve_by_elimination((double *)normal, expected, N);
        struct solver_goal goal = EXACT;
        goal.ridge = ridge;
        assert_int_equal(solve(&trial, goal), SOLVER_SOLVED);
        assert_near(relative_error(trial.x, expected, N), 0, 1e-11);
        end(&trial);
    }
}

static void a_good_guess_or_a_loose_tolerance_saves_iterations(void **state)
{
    struct trial trial = begin(state, (struct solver_shape){60, 30, 1}, 0);
    struct solver_goal goal = {.tolerance = 1e-2, .most_iterations = 99, .has_full_rank = true};
    assert_int_equal(solve(&trial, goal), SOLVER_SOLVED);
    const int loose_iterations = trial.outcomes[0].iterations;
    assert_true(error_of(&trial, 0) > 1e-4 && error_of(&trial, 0) < 0.3);

    goal.tolerance = 1e-4;
    assert_int_equal(solve(&trial, goal), SOLVER_SOLVED);
    const int warm_iterations = trial.outcomes[0].iterations;
    assert_int_equal(solve(&trial, goal), SOLVER_SOLVED);
    assert_int_equal(trial.outcomes[0].iterations, 0);

    memset(trial.x, 0, sizeof trial.x);
    assert_int_equal(solve(&trial, goal), SOLVER_SOLVED);
    assert_true(trial.outcomes[0].iterations > loose_iterations);
    assert_true(trial.outcomes[0].iterations > warm_iterations);
    end(&trial);
}

// Whether or not it has a solution, and whether it is square or not. A ridge cures it.
static void a_singular_system_is_called_singular(void **state)
{
    const size_t n = 12;
    for (size_t variant = 0; variant < 4; variant++) {
        struct trial trial = begin(state, (struct solver_shape){n + variant / 2 * 9, n, 1}, 0);
        for (size_t row = 0; row < trial.systems.shape.rows; row++) {
            double *a = trial.systems.matrices + row * n;
            a[7] = 0.3 * a[2] - a[11];
        }
        if (variant % 2)
            linear_systems_settle(&trial.systems);
        assert_int_equal(solve(&trial, EXACT), SOLVER_SINGULAR);
        struct solver_goal goal = EXACT;
        goal.ridge = 0.1;
        assert_int_equal(solve(&trial, goal), SOLVER_SOLVED);
        end(&trial);
    }
}

static void a_missed_tolerance_is_not_called_solved(void **state)
{
    struct trial trial = begin(state, (struct solver_shape){20, 20, 1}, 0);
    struct solver_goal goal = {.tolerance = 1e-10, .most_iterations = 5};
    assert_int_equal(solve(&trial, goal), SOLVER_NOT_CONVERGED);
    goal.has_full_rank = true;
    assert_int_equal(solve(&trial, goal), SOLVER_NOT_CONVERGED);
    assert_int_equal(trial.outcomes[0].iterations, 5);

    // The updated residual does fall this far, but the true one cannot.
    goal = (struct solver_goal){.tolerance = 1e-20, .most_iterations = 9999};
    assert_int_equal(solve(&trial, goal), SOLVER_NOT_CONVERGED);
    assert_true(trial.outcomes[0].iterations < goal.most_iterations);
    end(&trial);
}

static void a_bad_system_does_not_spoil_its_batch(void **state)
{
    const size_t n = 6;
    for (int has_full_rank = 0; has_full_rank < 2; has_full_rank++) {
        struct trial trial = begin(state, (struct solver_shape){n, n, MOST_SYSTEMS}, 3);
        trial.systems.matrices[n + 2] = (double)NAN;
        trial.systems.right_sides[n] = HUGE_VAL;
        trial.x[2 * n] = (double)NAN;
        for (size_t i = 0; i < n; i++) {
            trial.systems.right_sides[3 * n + i] *= 1e-170;
            trial.systems.right_sides[4 * n + i] *= 1e170;
        }
        struct solver_goal goal = EXACT;
        goal.has_full_rank = has_full_rank;
        solve(&trial, goal);
        for (size_t system = 0; system < 5; system++)
            assert_int_equal(trial.outcomes[system].status, SOLVER_OUT_OF_RANGE);
        assert_int_equal(trial.outcomes[5].status, SOLVER_SOLVED);
        assert_near(error_of(&trial, 5), 0, 1e-11);
        end(&trial);
    }
}

static void a_right_side_of_zeros_has_a_solution_of_zeros(void **state)
{
    struct trial trial = begin(state, (struct solver_shape){5, 4, 1}, 0);
    memset(trial.systems.right_sides, 0, 5 * sizeof(double));
    trial.x[1] = 7;
    assert_int_equal(solve(&trial, EXACT), SOLVER_SOLVED);
    assert_near(trial.x[1], 0, 0);
    end(&trial);
}

// Both have an A'b of zero, but the second only for want of range.
static void a_right_side_that_cancels_is_told_from_one_that_underflows(void **state)
{
    const struct {
        double element, b[2];
        enum solver_status status;
    } cases[] = {{1, {3, -3}, SOLVER_SOLVED}, {1e-40, {1e-290, 1e-290}, SOLVER_OUT_OF_RANGE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trial trial = begin(state, (struct solver_shape){2, 1, 1}, 0);
        trial.systems.matrices[0] = trial.systems.matrices[1] = cases[i].element;
        memcpy(trial.systems.right_sides, cases[i].b, sizeof cases[i].b);
        assert_int_equal(solve(&trial, EXACT), cases[i].status);
        end(&trial);
    }
}

static void nonsense_is_refused_with_its_cause(void **state)
{
    struct error error;
    assert_null(create(state, (struct solver_shape){3, 4, 1}, &error));
    assert_non_null(strstr(error.text, "too few"));
    assert_null(create(state, (struct solver_shape){3, 3, 0}, &error));
    assert_non_null(strstr(error.text, "at least one"));
    assert_null(create(state, (struct solver_shape){SIZE_MAX / 2, 4, 4}, &error));
    assert_non_null(strstr(error.text, "too large"));

    struct trial trial = begin(state, (struct solver_shape){3, 3, 1}, 0);
    const struct solver_goal goals[] = {{.ridge = -1, .tolerance = 0.1},
                                        {.tolerance = (double)NAN},
                                        {.tolerance = 0.1, .most_iterations = -1}};
    const char *causes[] = {"ridge", "tolerance", "iterations"};
    for (size_t i = 0; i < COUNT_OF(goals); i++) {
        assert_false(trial.solver->solve(trial.solver, trial.systems.right_sides, goals[i], trial.x,
                                         trial.outcomes, &error));
        assert_non_null(strstr(error.text, causes[i]));
    }
    end(&trial);
}

#define EVERYWHERE(test) AT_EACH_SIMD_LEVEL(test), AT_LEVEL(test, "cuda", (enum simd_level)ON_CUDA)

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(systems_of_any_shape_are_solved),
        EVERYWHERE(a_ridge_and_noise_give_the_answer_of_the_normal_equations),
        EVERYWHERE(a_good_guess_or_a_loose_tolerance_saves_iterations),
        EVERYWHERE(a_singular_system_is_called_singular),
        EVERYWHERE(a_missed_tolerance_is_not_called_solved),
        EVERYWHERE(a_bad_system_does_not_spoil_its_batch),
        EVERYWHERE(a_right_side_of_zeros_has_a_solution_of_zeros),
        EVERYWHERE(a_right_side_that_cancels_is_told_from_one_that_underflows),
        EVERYWHERE(nonsense_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
