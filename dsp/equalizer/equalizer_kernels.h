// The equalizer's filter, and its adaptation. kernels.h says what each computes. With one lane they
// are plain C.
#pragma once

#include "dsp/base/strip.h"
#include "dsp/equalizer/kernels.h"

enum {
    // A segment's row is two vectors of AVX-512.
    FILTER_VECTORS = LANES > 1 ? 2 : 8,
};

// Filters FILTER_VECTORS vectors of two rows that lie one tap apart. They need the same input, a
// tap apart too, so it is loaded once. `offsets` has the place in the strip of each sample, from
// the first row's. The second row may be one too many.
KERNEL_INLINE void filter_rows(const float *re, const float *im, const int *offsets,
                               int tap_spacing, const float *taps,
                               struct complex_lanes sums[2][FILTER_VECTORS])
{
    lanes taps_re[2] = {0};
    lanes taps_im[2] = {0};
    for (int tap = 0; tap <= TAPS; tap++) {
        const int at = offsets[(ptrdiff_t)(tap - MAIN_TAP) * tap_spacing];
        taps_re[1] = taps_re[0];
        taps_im[1] = taps_im[0];
        taps_re[0] = lanes_of(taps[tap]);
        taps_im[0] = lanes_of(taps[IMAGINARY + tap]);
        for (ptrdiff_t vector = 0; vector < FILTER_VECTORS; vector++) {
            const lanes input_re = lanes_load(re + at + vector * LANES);
            const lanes input_im = lanes_load(im + at + vector * LANES);
            for (int row = 0; row < 2; row++) {
                struct complex_lanes *sum = &sums[row][vector];
                sum->re = sum->re + input_re * taps_re[row] - input_im * taps_im[row];
                sum->im = sum->im + input_re * taps_im[row] + input_im * taps_re[row];
            }
        }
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
    int offsets[2 * TAP_REACH_SAMPLES + SAMPLES_PER_BIT + TAP_SPACING];
    UNROLLED
    for (int sample = 0; sample < (int)COUNT_OF(offsets); sample++)
        offsets[sample] = strip_offset(sample - TAP_REACH_SAMPLES);

    for (int pair = 0; pair < (SAMPLES_PER_BIT + 1) / 2; pair++) {
        const int first_row = 2 * pair - pair % tap_spacing;
        for (int bit = 0; bit < SEGMENT_BITS; bit += FILTER_VECTORS * LANES) {
            struct complex_lanes sums[2][FILTER_VECTORS] = {0};
            filter_rows((const float *)strip.re + bit, (const float *)strip.im + bit,
                        &offsets[TAP_REACH_SAMPLES + first_row], tap_spacing, taps, sums);
            for (int second = 0; second < 2; second++) {
                const int row = first_row + second * tap_spacing;
                for (int vector = 0; row < SAMPLES_PER_BIT && vector < FILTER_VECTORS; vector++) {
                    lanes_store(&output->re[row][bit + vector * LANES], sums[second][vector].re);
                    lanes_store(&output->im[row][bit + vector * LANES], sums[second][vector].im);
                }
            }
        }
    }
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
