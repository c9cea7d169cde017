// The table of the solver's SIMD kernels. dsp/base/simd.h says how a table is built and chosen.
#pragma once

#include "dsp/base/simd.h"
#include "dsp/linalg/solver.h"

struct linalg_kernels {
    // y = A x; returns |y|^2.
    double (*multiply)(struct matrix a, const double *x, double *y);
    // x = A'y
    void (*multiply_transposed)(struct matrix a, const double *y, double *x);
};

extern const struct linalg_kernels FOR_EACH_LEVEL(linalg_kernels);

static inline const struct linalg_kernels *linalg_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, linalg_kernels);
}
