#include "tests/support/linear_system.h"

#include <math.h>
#include <stdlib.h>

#include "dsp/base/random.h"
#include "tests/support/link.h"

static double *draw_uniform(size_t count, uint64_t first_index)
{
    double *numbers = must_allocate(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (double)(int64_t)random_at(first_index + i) * 0x1p-63;
    return numbers;
}

struct linear_systems linear_systems_draw(struct solver_shape shape, double diagonal, uint64_t seed)
{
    const size_t elements = shape.rows * shape.columns;
    struct linear_systems systems = {
        .shape = shape,
        .matrices = draw_uniform(shape.systems * elements, random_at(2 * seed)),
        .right_sides = must_allocate(shape.systems * shape.rows, sizeof(double)),
        .truths = draw_uniform(shape.systems * shape.columns, random_at(2 * seed + 1)),
    };
    for (size_t system = 0; system < shape.systems; system++)
        for (size_t i = 0; i < shape.columns; i++)
            systems.matrices[system * elements + i * (shape.columns + 1)] += diagonal;
    linear_systems_settle(&systems);
    return systems;
}

void linear_systems_settle(struct linear_systems *systems)
{
    const struct solver_shape shape = systems->shape;
    for (size_t row = 0; row < shape.systems * shape.rows; row++) {
        const double *truth = systems->truths + row / shape.rows * shape.columns;
        long double sum = 0;
        for (size_t i = 0; i < shape.columns; i++)
            sum += (long double)systems->matrices[row * shape.columns + i] * (long double)truth[i];
        systems->right_sides[row] = (double)sum;
    }
}

void linear_systems_free(struct linear_systems *systems)
{
    free(systems->matrices);
    free(systems->right_sides);
    free(systems->truths);
}

double relative_error(const double *x, const double *truth, size_t count)
{
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < count; i++) {
        error += (x[i] - truth[i]) * (x[i] - truth[i]);
        size += truth[i] * truth[i];
    }
    return sqrt(error / size);
}

static void swap(double *a, double *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const double kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

void solve_by_elimination(double *a, double *b, size_t n)
{
    for (size_t step = 0; step < n; step++) {
        size_t pivot = step;
        for (size_t row = step + 1; row < n; row++)
            if (fabs(a[row * n + step]) > fabs(a[pivot * n + step]))
                pivot = row;
        swap(a + step * n, a + pivot * n, n);
        swap(b + step, b + pivot, 1);
        for (size_t row = step + 1; row < n; row++) {
            const double factor = a[row * n + step] / a[step * n + step];
            for (size_t i = step + 1; i < n; i++)
                a[row * n + i] -= factor * a[step * n + i];
            b[row] -= factor * b[step];
        }
    }
    for (size_t row = n; row-- > 0;) {
        for (size_t i = row + 1; i < n; i++)
            b[row] -= a[row * n + i] * b[i];
        b[row] /= a[row * n + row];
    }
}
