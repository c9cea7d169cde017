// The table of the combiner's SIMD kernels, and the layout of their data. dsp/base/simd.h says how
// a table is built and chosen.
#pragma once

#include <complex.h>

#include "dsp/base/memory.h"
#include "dsp/base/segment.h"
#include "dsp/base/simd.h"

enum {
    // The combiner's unit of work. An antenna's gain changes little in it, even in a fast fade.
    BLOCK_BITS = 16,
    BLOCK_SAMPLES = BLOCK_BITS * SAMPLES_PER_BIT,
    BLOCK_MARGIN = WIDEST_LANES / 2,
    BLOCK_ROW = BLOCK_SAMPLES + 2 * BLOCK_MARGIN,
    // The estimates are made behind a channel filter of about half the demodulator's length, which
    // costs them no accuracy. It reaches this many samples either way.
    LINE_FILTER_REACH = WIDEST_LANES,
    // Its noise is independent over this many samples.
    ENVELOPE_LAG = WIDEST_LANES,
};

struct line_filter {
    float from_middle[LINE_FILTER_REACH + 1];
};

// A block, with a margin of its neighbours' samples on either side.
struct block_samples {
    _Alignas(CACHE_LINE_BYTES) float re[BLOCK_ROW];
    float im[BLOCK_ROW];
};

// Such a block wherever it lies. Both point to the start of its first margin.
struct block_view {
    const float *re, *im;
};

// exp(2 pi j (cycles + n cycles_per_sample)), where n is 0 at the block's first sample.
struct block_nco {
    float cycles, cycles_per_sample;
};

// The moments of the M2M4 estimator. With e = |x|^2, the second is the mean of
// (e[n] - e[n + ENVELOPE_LAG])^2 / 2, over the square of the power. Unlike the plain variance of e,
// it is not raised by a fade.
struct block_moments {
    float power, envelope_variance;
};

struct diversity_kernels {
    // Filters a block's real or imaginary parts. It reads LINE_FILTER_REACH more on either side.
    void (*filter)(const struct line_filter *taps, const float *from, float *to);
    struct block_moments (*moments)(const float *re, const float *im);
    // Mixes a block with its margins, and brings them to unit power. The NCO starts at its first
    // sample.
    void (*mix)(struct block_view block, struct block_nco nco, struct block_samples *mixed);
    // The mean of later[n + lag] conj(earlier[n]). The lag is within the margin.
    float complex (*correlate)(const struct block_samples *later,
                               const struct block_samples *earlier, int lag);
    // Adds a block to the sum: advanced by a fraction of a sample, by cubic interpolation, and
    // multiplied by the NCO and by a weight that goes in a straight line between two values.
    void (*add_weighted)(struct block_view block, float fraction, struct block_nco nco,
                         const float complex weights[2], struct block_samples *sum);
};

extern const struct diversity_kernels FOR_EACH_LEVEL(diversity_kernels);

static inline const struct diversity_kernels *diversity_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, diversity_kernels);
}
