// Compiled once for each instruction set.
#include "dsp/interference/kernels.h"

#include "dsp/interference/canceller_kernels.h"

const struct interference_kernels FOR_THESE_LANES(interference_kernels) = {
    .measure_level = measure_level,
    .analyse = analyse,
    .subtract = subtract,
};
