// The SIMD kernels that several stages share: sample formats, mixing, noise and the FFT.
// dsp/base/simd.h says how a table is built and chosen.
#pragma once

#include <complex.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "dsp/base/iq_format.h"
#include "dsp/base/random.h"
#include "dsp/base/segment.h"
#include "dsp/base/simd.h"

enum {
    SPECTRUM_SCRATCH_PER_BIN = 4,
    PEAK_MAX_BINS = 2048,
};

// Blackman and Vigna's xoshiro128+ generators, one for each lane.
struct noise_source {
    uint32_t state[4][WIDEST_LANES];
};

static inline void noise_source_seed(struct noise_source *source, uint64_t seed)
{
    uint64_t index = random_at(seed);
    for (int word = 0; word < 4; word++)
        for (int lane = 0; lane < WIDEST_LANES; lane++)
            source->state[word][lane] = (uint32_t)random_at(index++);
}

struct base_kernels {
    // Converts to full scale 1, and returns the sum of |sample|^2. A part that is not finite, or
    // is beyond LARGEST_SAMPLE or SMALLEST_SAMPLE, becomes 0.
    float (*decode)(enum iq_format format, const void *raw, size_t count, float complex *samples);
    // The reverse; integers are rounded and clipped.
    void (*encode)(enum iq_format format, const float complex *samples, size_t count, void *raw);
    // samples[i] *= start * nco[i]
    void (*mix)(float complex *samples, size_t count, float complex start,
                const float complex *nco);

    float (*mean_power)(const struct segment_samples *segment);

    // For these three, `count` is a multiple of WIDEST_LANES.
    // samples[i] = amplitude * exp(2 pi j cycles[i])
    void (*modulate)(const float *cycles, size_t count, float amplitude, float complex *samples);
    // Adds complex Gaussian noise whose mean power is rms^2.
    void (*add_noise)(struct noise_source *source, float rms, size_t count, float complex *samples);
    // The sum of (re[i] + j im[i]) * exp(-2 pi j (first_cycles + i * step_cycles)).
    float complex (*project)(const float *re, const float *im, size_t count, float first_cycles,
                             float step_cycles);

    // re[i] + j im[i] = window[i] * frame[i]
    void (*apply_window)(const float complex *frame, const float *window, size_t count, float *re,
                         float *im);
    // |DFT|^2 of the series, padded with zeros to `bins`: a power of two, WIDEST_LANES or more.
    // `scratch` begins on a cache line, and holds SPECTRUM_SCRATCH_PER_BIN floats for each bin.
    void (*power_spectrum)(const float *re, const float *im, size_t count, size_t bins,
                           float *scratch, float *power);
    // The bin with the greatest power[bin] - scale * penalties[bin], of up to PEAK_MAX_BINS.
    size_t (*find_peak)(const float *power, const float *penalties, float scale, size_t bins);
};

extern const struct base_kernels FOR_EACH_LEVEL(base_kernels);

static inline const struct base_kernels *base_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, base_kernels);
}
