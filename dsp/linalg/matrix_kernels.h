// Products of a matrix and a vector, in double precision. Both read the matrix once, some rows at a
// time, so that the vector's loads are shared.
#pragma once

#include <stddef.h>
#include <string.h>

#include "dsp/base/lanes.h"
#include "dsp/linalg/kernels.h"

enum {
    DOUBLE_LANES = (LANES + 1) / 2,
    ROWS_AT_ONCE = 4,
};

typedef double double_lanes __attribute__((vector_size(DOUBLE_LANES * sizeof(double))));

KERNEL_INLINE double_lanes double_lanes_load(const double *from)
{
    double_lanes loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

KERNEL_INLINE void multiply_rows(const double *rows, ptrdiff_t count, ptrdiff_t columns,
                                 const double *x, double *y)
{
    double_lanes sums[ROWS_AT_ONCE] = {0};
    const ptrdiff_t whole = columns - columns % DOUBLE_LANES;
    for (ptrdiff_t at = 0; at < whole; at += DOUBLE_LANES)
        for (ptrdiff_t row = 0; row < count; row++)
            sums[row] += double_lanes_load(rows + row * columns + at) * double_lanes_load(x + at);
    for (ptrdiff_t row = 0; row < count; row++) {
        double sum = 0;
        for (int lane = 0; lane < DOUBLE_LANES; lane++)
            sum += sums[row][lane];
        for (ptrdiff_t at = whole; at < columns; at++)
            sum += rows[row * columns + at] * x[at];
        y[row] = sum;
    }
}

static double multiply(struct matrix a, const double *x, double *y)
{
    ptrdiff_t row = 0;
    for (; row + ROWS_AT_ONCE <= a.rows; row += ROWS_AT_ONCE)
        multiply_rows(a.elements + row * a.columns, ROWS_AT_ONCE, a.columns, x, y + row);
    for (; row < a.rows; row++)
        multiply_rows(a.elements + row * a.columns, 1, a.columns, x, y + row);
    double energy = 0;
    for (row = 0; row < a.rows; row++)
        energy += y[row] * y[row];
    return energy;
}

KERNEL_INLINE void add_rows(const double *restrict rows, ptrdiff_t count, ptrdiff_t columns,
                            const double *restrict weights, double *restrict sums)
{
    for (ptrdiff_t at = 0; at < columns; at++)
        for (ptrdiff_t row = 0; row < count; row++)
            sums[at] += weights[row] * rows[row * columns + at];
}

static void multiply_transposed(struct matrix a, const double *y, double *x)
{
    memset(x, 0, (size_t)a.columns * sizeof *x);
    ptrdiff_t row = 0;
    for (; row + ROWS_AT_ONCE <= a.rows; row += ROWS_AT_ONCE)
        add_rows(a.elements + row * a.columns, ROWS_AT_ONCE, a.columns, y + row, x);
    for (; row < a.rows; row++)
        add_rows(a.elements + row * a.columns, 1, a.columns, y + row, x);
}
