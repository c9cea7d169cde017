// Compiled once for each instruction set.
#include "dsp/frontend/kernels.h"

#include "dsp/frontend/channel_filter_kernels.h"
#include "dsp/frontend/downconverter_kernels.h"
#include "dsp/frontend/resampler_kernels.h"

const struct frontend_kernels FOR_THESE_LANES(frontend_kernels_plain, frontend_kernels_avx2,
                                              frontend_kernels_avx512) = {
    .base = &FOR_THESE_LANES(base_kernels_plain, base_kernels_avx2, base_kernels_avx512),
    .decimate = decimate,
    .downconvert = downconvert,
    .resample = resample,
    .filter = filter,
};
