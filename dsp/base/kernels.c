// Compiled once for each instruction set.
#include "dsp/base/kernels.h"

#include "dsp/base/fft_kernels.h"
#include "dsp/base/sample_kernels.h"

const struct base_kernels FOR_THESE_LANES(base_kernels) = {
    .decode = decode,
    .encode = encode,
    .mix = mix,
    .mean_power = mean_power,
    .modulate = modulate,
    .add_noise = add_noise,
    .project = project,
    .apply_window = apply_window,
    .power_spectrum = power_spectrum,
    .find_peak = find_peak,
};
