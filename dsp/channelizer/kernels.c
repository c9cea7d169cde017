// Compiled once for each instruction set.
#include "dsp/channelizer/kernels.h"

#include "dsp/base/lanes.h"

_Static_assert(2 * SUBBAND_BIN_GROUP % LANES == 0, "a flank is whole vectors");

static void gather(const struct subband *subband, const float complex *bins,
                   const float *restrict weights, float complex *gathered)
{
    const float *restrict from = (const float *)bins;
    float *restrict to = (float *)gathered;
    const ptrdiff_t count = 2 * (ptrdiff_t)subband->bins;
    const ptrdiff_t lower = 2 * (ptrdiff_t)subband->lower_bins,
                    upper = 2 * (ptrdiff_t)subband->upper_bins;
    for (ptrdiff_t at = 0; at < count; at += LANES)
        lanes_store(to + at, lanes_load(weights + at) * lanes_load(from + at));
    for (ptrdiff_t at = -lower; at < 0; at += LANES)
        lanes_store(to + count + at,
                    lanes_load(to + count + at) + lanes_load(weights + at) * lanes_load(from + at));
    for (ptrdiff_t at = 0; at < upper; at += LANES)
        lanes_store(to + at, lanes_load(to + at) +
                                 lanes_load(weights + count + at) * lanes_load(from + count + at));
}

const struct channelizer_kernels FOR_THESE_LANES(channelizer_kernels) = {
    .gather = gather,
};
