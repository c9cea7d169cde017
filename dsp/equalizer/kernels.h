// The table of the equalizer's SIMD kernels. dsp/base/simd.h says how a table is built and chosen.
#pragma once

#include "dsp/base/simd.h"
#include "dsp/equalizer/adaptation_core.h"

// Nothing here lasts from one block to the next.
struct equalizer_scratch {
    struct cma_points input, output, change, modulus_error;
    struct adaptation_workspace work;
};

struct equalizer_kernels {
    // A segment's taps, from the corrections of the blocks either side.
    void (*interpolate_taps)(const struct correction *from, const struct correction *to,
                             struct tap_interpolation interpolation, float *taps);
    // Filters the middle one of three consecutive segments. The taps' padding must be zeros.
    void (*equalize)(const struct segment_samples *const segments[3], const float *taps,
                     int tap_spacing, struct segment_samples *output);
    // adaptation_update. It is here so that all its short loops get the vectors too.
    void (*adapt)(const struct equalizer_design *design, struct equalizer_scratch *scratch,
                  const struct cma_source *source, struct adaptation *state,
                  struct correction *correction);

    // The parts of that which cma_passes.h has, so that they can be tested at each level.
    void (*dft)(const struct transform_factors *factors, const float *input, float *output);
    void (*gather)(struct cma_signals *signals, const struct cma_source *source,
                   struct cma_span span, int tap_spacing);
    float (*convolve)(struct cma_signals signals, const float *taps, struct cma_points *output);
    void (*correlate_error)(struct cma_signals signals, float gain_change, float *means);
    struct envelope_sums (*step_output)(struct cma_signals signals, float step);
    float (*roughness)(struct cma_signals signals, bool is_of_output, int lag);
    struct slide_sums (*regress_on_time)(struct cma_signals signals);
};

extern const struct equalizer_kernels FOR_EACH_LEVEL(equalizer_kernels);

static inline const struct equalizer_kernels *equalizer_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, equalizer_kernels);
}
