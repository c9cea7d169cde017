// Compiled once for each instruction set.
#include "dsp/linalg/kernels.h"

#include "dsp/linalg/matrix_kernels.h"

const struct linalg_kernels FOR_THESE_LANES(linalg_kernels) = {
    .multiply = multiply,
    .multiply_transposed = multiply_transposed,
};
