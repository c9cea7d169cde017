// Random linear systems whose solutions are known, and the textbook way to solve them.
#pragma once

#include <stdint.h>

#include "dsp/linalg/solver.h"

struct linear_systems {
    struct solver_shape shape;
    double *matrices, *right_sides, *truths;
};

// Every element and unknown is uniform from -1 to 1, and then `diagonal` is added to a[i][i].
struct linear_systems linear_systems_draw(struct solver_shape shape, double diagonal,
                                          uint64_t seed);
// Makes the right sides those of the truths again, after a change to either.
void linear_systems_settle(struct linear_systems *systems);
void linear_systems_free(struct linear_systems *systems);

// |x - truth| / |truth|
double relative_error(const double *x, const double *truth, size_t count);

// Gaussian elimination with partial pivoting. It overwrites `a`, and turns `b` into the solution.
void solve_by_elimination(double *a, double *b, size_t n);
