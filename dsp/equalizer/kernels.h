// The table of the equalizer's SIMD kernels. dsp/base/simd.h says how a table is built and chosen.
#pragma once

#include "dsp/base/simd.h"
#include "dsp/equalizer/equalizer_core.h"

struct equalizer_kernels {
    // Filters the middle one of three consecutive segments.
    void (*equalize)(const struct segment_samples *const segments[3],
                     const struct equalizer_taps *taps, int tap_spacing,
                     struct segment_samples *output);
    // Scales all the points to a mean power of 1, unless they are silent.
    void (*normalise)(struct cma_points *points);
    // Returns the output's mean power.
    float (*convolve)(const struct cma_points *input, const struct equalizer_taps *taps,
                      struct cma_points *output);
    // For each tap k, the mean over the block of conj(input[n + k]) other[n].
    void (*cross_correlate)(const struct cma_points *input, const struct cma_points *other,
                            struct equalizer_taps *means);
    // Adds step * change to the output, and works out its modulus error and its envelope's sums.
    struct envelope_sums (*step_output)(const struct cma_points *change, float step,
                                        struct cma_points *output,
                                        struct cma_points *modulus_error);
};

extern const struct equalizer_kernels FOR_EACH_LEVEL(equalizer_kernels);

static inline const struct equalizer_kernels *equalizer_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, equalizer_kernels);
}
