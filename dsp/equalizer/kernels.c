// Compiled once for each instruction set.
#include "dsp/equalizer/kernels.h"

#include "dsp/equalizer/equalizer_kernels.h"

const struct equalizer_kernels FOR_THESE_LANES(equalizer_kernels) = {
    .interpolate_taps = interpolate_taps,
    .equalize = equalize,
    .adapt = adapt,
    .dft = cma_dft,
    .gather = cma_gather,
    .convolve = cma_convolve,
    .correlate_error = cma_correlate_error,
    .step_output = cma_step_output,
    .roughness = cma_roughness,
    .regress_on_time = cma_regress_on_time,
};
