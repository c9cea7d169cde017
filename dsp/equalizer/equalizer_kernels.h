// The equalizer's filter, and its adaptation. kernels.h says what each computes. With one lane they
// are plain C.
#pragma once

#include "dsp/base/strip.h"
#include "dsp/equalizer/kernels.h"

enum {
    // A segment's row is two vectors of AVX-512.
    FILTER_VECTORS = LANES > 1 ? 2 : 8,
};

// Filters FILTER_VECTORS vectors of one row. `offsets` has the place in the strip of each sample.
KERNEL_INLINE void filter_vectors(const float *re, const float *im, const int *offsets,
                                  int tap_spacing, const float *taps, float *output_re,
                                  float *output_im)
{
    lanes re_re[FILTER_VECTORS] = {0}, im_im[FILTER_VECTORS] = {0};
    lanes re_im[FILTER_VECTORS] = {0}, im_re[FILTER_VECTORS] = {0};
    for (int tap = 0; tap < TAPS; tap++) {
        const int at = offsets[(ptrdiff_t)(tap - MAIN_TAP) * tap_spacing];
        for (ptrdiff_t vector = 0; vector < FILTER_VECTORS; vector++) {
            const lanes input_re = lanes_load(re + at + vector * LANES);
            const lanes input_im = lanes_load(im + at + vector * LANES);
            re_re[vector] += input_re * taps[tap];
            im_im[vector] += input_im * taps[IMAGINARY + tap];
            re_im[vector] += input_re * taps[IMAGINARY + tap];
            im_re[vector] += input_im * taps[tap];
        }
    }
    for (ptrdiff_t vector = 0; vector < FILTER_VECTORS; vector++) {
        lanes_store(output_re + vector * LANES, re_re[vector] - im_im[vector]);
        lanes_store(output_im + vector * LANES, re_im[vector] + im_re[vector]);
    }
}

static void interpolate_taps(const struct correction *restrict from,
                             const struct correction *restrict to,
                             struct tap_interpolation interpolation, float *restrict taps)
{
    struct tap_source sources[2];
    find_tap_sources(from, to, interpolation, sources);
    for (int first = 0; first < PADDED_TAPS; first += LANES) {
        const struct complex_lanes sum = interpolated_taps(sources, first);
        lanes_store(taps + first, sum.re);
        lanes_store(taps + IMAGINARY + first, sum.im);
    }
    taps[MAIN_TAP] += weight_of_bypass(sources);
}

static void equalize(const struct segment_samples *const segments[3], const float *taps,
                     int tap_spacing, struct segment_samples *output)
{
    _Alignas(64) struct sample_strip strip;
    for (size_t segment = 0; segment < 3; segment++) {
        for (int i = 0; i < SAMPLES_PER_BIT; i++) {
            memcpy(&strip.re[i][segment * SEGMENT_BITS], segments[segment]->re[i],
                   sizeof segments[segment]->re[i]);
            memcpy(&strip.im[i][segment * SEGMENT_BITS], segments[segment]->im[i],
                   sizeof segments[segment]->im[i]);
        }
    }
    int offsets[2 * TAP_REACH_SAMPLES + SAMPLES_PER_BIT];
    UNROLLED
    for (int sample = 0; sample < (int)COUNT_OF(offsets); sample++)
        offsets[sample] = strip_offset(sample - TAP_REACH_SAMPLES);

    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        for (int bit = 0; bit < SEGMENT_BITS; bit += FILTER_VECTORS * LANES)
            filter_vectors((const float *)strip.re + bit, (const float *)strip.im + bit,
                           &offsets[TAP_REACH_SAMPLES + i], tap_spacing, taps, &output->re[i][bit],
                           &output->im[i][bit]);
}

static void adapt(const struct equalizer_design *design, struct equalizer_scratch *scratch,
                  const struct cma_source *source, struct adaptation *state,
                  struct correction *correction)
{
    struct thread_group group = {0};
    struct cma cma = {
        .group = &group,
        .design = design,
        .work = &scratch->work.cma,
        .signals = {&scratch->input, &scratch->output, &scratch->change, &scratch->modulus_error,
                    0},
    };
    adaptation_update(state, &cma, &scratch->work, source, correction);
}
