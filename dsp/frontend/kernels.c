// Compiled once for each instruction set.
#include "dsp/frontend/kernels.h"

#include "dsp/frontend/afc_kernels.h"
#include "dsp/frontend/channel_filter_kernels.h"
#include "dsp/frontend/downconverter_kernels.h"
#include "dsp/frontend/resampler_kernels.h"

const struct frontend_kernels FOR_THESE_LANES(frontend_kernels) = {
    .base = &FOR_THESE_LANES(base_kernels),
    .decimate = decimate,
    .downconvert = downconvert,
    .resample = resample,
    .filter = filter,
    .score_carriers = score_carriers,
    .extend_paths = extend_paths,
};
