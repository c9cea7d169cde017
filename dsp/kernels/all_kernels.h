// Every kernel, compiled for the LANES that the including file has chosen.
#pragma once

#include "dsp/base/fft_kernels.h"
#include "dsp/base/sample_kernels.h"
#include "dsp/equalizer/equalizer_kernels.h"
#include "dsp/linalg/matrix_kernels.h"
#include "dsp/pcm/frame_sync_kernels.h"
#include "dsp/pcm/soft_bit_kernels.h"
#include "dsp/pcmfm/msd_kernels.h"
#include "dsp/pcmfm/residual_kernels.h"
#include "dsp/pcmfm/trellis_kernels.h"

#if LANES > 1
#include "dsp/frontend/front_kernels.h"
#else
#include "dsp/frontend/front_reference.h"
#endif

#define ALL_KERNELS                                                                                \
    {                                                                                              \
        .decode = decode, .encode = encode, .downconvert = downconvert, .resample = resample,      \
        .mix = mix, .halve = halve, .modulate = modulate, .add_noise = add_noise,                  \
        .project = project, .filter = filter, .interpolate = interpolate,                          \
        .mean_power = mean_power, .ripple = ripple, .autocorrelate = autocorrelate,                \
        .bends = bends, .tune = tune, .correlate = correlate, .detect = detect,                    \
        .residual = residual, .trellis = trellis, .fit = fit, .power_spectrum = power_spectrum,    \
        .find_peak = find_peak, .signs = signs, .soften = soften, .add_chances = add_chances,      \
        .match = match, .multiply = multiply, .multiply_transposed = multiply_transposed,          \
        .equalize = equalize, .normalise = normalise, .convolve = convolve,                        \
        .cross_correlate = cross_correlate, .level = level,                                        \
    }
