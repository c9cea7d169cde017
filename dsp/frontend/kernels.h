// The table of the front end's SIMD kernels. dsp/base/simd.h says how a table is built and chosen.
#pragma once

#include "dsp/base/kernels.h"
#include "dsp/base/strip.h"

enum {
    // The samples that the downconverter takes at a time. As floats they are 2 kB, which stays in
    // the L1 cache together with the NCO's table.
    CHUNK_SAMPLES = 256
};

// Each stage's header defines what its kernels take.
struct afc_design;
struct downconversion;
struct filter_taps;
struct half_band;
struct polyphase_bank;

struct frontend_kernels {
    const struct base_kernels *base; // for the same instruction set

    // Passes a chunk through the half-band filter, and keeps every other sample.
    void (*decimate)(struct half_band *half_band, const float complex *samples,
                     float complex *decimated);
    // Decodes a chunk, takes off the DC, mixes and decimates. Returns the input's sum of |x|^2.
    float (*downconvert)(const struct downconversion *job, const void *raw, float complex *out);
    // Fills a segment. Each output is the dot product of the inputs from its position's whole part
    // on, and the phase of the filter that its fraction picks.
    void (*resample)(const struct polyphase_bank *bank, const float complex *inputs,
                     uint64_t position, struct segment_samples *segment);
    // The channel filter. Puts a segment in the strip's newest place, and filters the middle one,
    // without delay, into a `column` of the ring. Returns the mean power of that output.
    float (*filter)(struct sample_strip *strip, const struct segment_samples *newest,
                    const struct filter_taps *taps, struct sample_ring *ring, size_t column);

    // The AFC's score for each carrier, leaving spectral lines aside; returns whether there are
    // any. `levels` is scratch. It and `scores` need room for WIDEST_LANES more than the design's
    // bins.
    bool (*score_carriers)(const struct afc_design *design, const float *powers, float *levels,
                           float *scores);
    // One step of its Viterbi algorithm; returns the first carrier with the best metric. `before`
    // has one more metric at either end, and `top` is the best of them.
    int (*extend_paths)(const float *before, float top, const float *scores, int count,
                        float *metrics, int32_t *moves);
};

extern const struct frontend_kernels FOR_EACH_LEVEL(frontend_kernels);

static inline const struct frontend_kernels *frontend_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, frontend_kernels);
}
