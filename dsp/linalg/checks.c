#include "dsp/linalg/solver.h"

#include <math.h>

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
