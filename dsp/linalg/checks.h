// What every solver demands of its caller.
#pragma once

#include "dsp/linalg/solver.h"

bool solver_check_shape(struct solver_shape shape, struct error *error);
bool solver_check_goal(struct solver_goal goal, struct error *error);
