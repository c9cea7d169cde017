// Compiled once for each instruction set.
#include "dsp/equalizer/kernels.h"

#include "dsp/equalizer/equalizer_kernels.h"

const struct equalizer_kernels FOR_THESE_LANES(equalizer_kernels) = {
    .equalize = equalize,
    .normalise = normalise,
    .convolve = convolve,
    .cross_correlate = cross_correlate,
    .step_output = step_output,
};
