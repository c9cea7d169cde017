// Solves a batch of linear least-squares problems, square or overdetermined, in double precision on
// a CPU core or a GPU. For each it finds the x with the least
//
//     |b - A x|^2 + ridge |x|^2.
//
// cgls_core.h has the method. The equalizer calls that directly, from within its own GPU kernels.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "dsp/base/error.h"
#include "dsp/base/simd.h"

// A dense matrix that someone else owns.

struct matrix {
    const double *elements; // row by row
    int rows, columns;
};

struct solver_shape {
    size_t rows, columns; // of each A
    size_t systems;       // in the batch
};

struct solver_goal {
    double ridge;
    // For |A'(b - A x) - ridge x|, as a share of |A'b|. The error in x may be this times the square
    // of A's condition number.
    double tolerance;
    int most_iterations; // for the solution, and as many again for the rank test
    // Without a ridge, a singular A is found by a second solve. This vouches for A, and skips it.
    bool has_full_rank;
};

enum solver_status {
    SOLVER_SOLVED,
    SOLVER_SINGULAR,      // or nearly: from a condition number of about 1e8
    SOLVER_OUT_OF_RANGE,  // NaN or infinity, or numbers whose squares a double cannot hold
    SOLVER_NOT_CONVERGED, // the iterations ran out, or rounding keeps the tolerance out of reach
};

struct solver_outcome {
    enum solver_status status;
    int iterations;
};

// Neither function allocates. They fail on a goal that makes no sense, or if a GPU does.
struct solver {
    // Copies the matrices, which lie one after another, row by row.
    bool (*load)(struct solver *solver, const double *matrices, struct error *error);

    // Each of `solutions` goes in as a guess. It comes out as an answer only if it was SOLVED.
    bool (*solve)(struct solver *solver, const double *right_sides, struct solver_goal goal,
                  double *solutions, struct solver_outcome *outcomes, struct error *error);

    void (*destroy)(struct solver *solver);
};

// On one core, and on an NVIDIA GPU.
struct solver *cpu_solver_create(struct solver_shape shape, enum simd_level simd,
                                 struct error *error);
struct solver *cuda_solver_create(struct solver_shape shape, int device_index, struct error *error);

// The checks that both make of their arguments.
bool solver_check_shape(struct solver_shape shape, struct error *error);
bool solver_check_goal(struct solver_goal goal, struct error *error);
