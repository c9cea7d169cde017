// Compiled once for each instruction set.
#include "dsp/pcmfm/kernels.h"

#include "dsp/pcmfm/msd_kernels.h"
#include "dsp/pcmfm/residual_kernels.h"
#include "dsp/pcmfm/timing_kernels.h"
#include "dsp/pcmfm/trellis_kernels.h"

const struct pcmfm_kernels FOR_THESE_LANES(pcmfm_kernels_plain, pcmfm_kernels_avx2,
                                           pcmfm_kernels_avx512) = {
    .base = &FOR_THESE_LANES(base_kernels_plain, base_kernels_avx2, base_kernels_avx512),
    .frontend = &FOR_THESE_LANES(frontend_kernels_plain, frontend_kernels_avx2,
                                 frontend_kernels_avx512),
    .interpolate = interpolate,
    .ripple = ripple,
    .autocorrelate = autocorrelate,
    .bends = bends,
    .tune = tune,
    .correlate = correlate,
    .detect = detect,
    .residual = residual,
    .trellis = trellis,
    .fit = fit,
};
