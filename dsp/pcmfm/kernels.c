// Gathers the stages' SIMD kernels into one table. It is compiled once for each instruction set.
#include "dsp/pcmfm/carrier_recovery_kernels.h"
#include "dsp/pcmfm/discriminator_kernels.h"
#include "dsp/pcmfm/interpolator_kernels.h"
#include "dsp/pcmfm/msd_kernels.h"
#include "dsp/pcmfm/segments_kernels.h"
#include "dsp/pcmfm/timing_estimator_kernels.h"
#include "dsp/pcmfm/trellis_kernels.h"

const struct pcmfm_kernels FOR_THESE_LANES(pcmfm_kernels) = {
    .base = &FOR_THESE_LANES(base_kernels),
    .frontend = &FOR_THESE_LANES(frontend_kernels),
    .envelope_variance = envelope_variance,
    .autocorrelate = autocorrelate,
    .make_references = make_references,
    .correlate = correlate,
    .msd = msd,
    .metric = metric,
    .trellis = trellis,
    .discriminate = discriminate,
    .transitions = transitions,
    .interpolate = interpolate,
    .residual = residual,
};
