// Compiled once for each instruction set.
#include "dsp/frontend/kernels.h"

#include "dsp/frontend/channel_filter_kernels.h"
#if LANES > 1
#include "dsp/frontend/front_kernels.h"
#else
#include "dsp/frontend/front_reference.h"
#endif

const struct frontend_kernels FOR_THESE_LANES(frontend_kernels_plain, frontend_kernels_avx2,
                                              frontend_kernels_avx512) = {
    .base = &FOR_THESE_LANES(base_kernels_plain, base_kernels_avx2, base_kernels_avx512),
    .decimate = decimate,
    .downconvert = downconvert,
    .resample = resample,
    .filter = filter,
};
