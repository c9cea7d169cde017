// The front end's SIMD kernels.
// dsp/base/simd.h says how a table is built and chosen.
#pragma once

#include "dsp/base/kernels.h"
#include "dsp/base/strip.h"
#include "dsp/frontend/channel_filter.h"
#include "dsp/frontend/front_jobs.h"

struct frontend_kernels {
    // The earlier stages' kernels, for the same instruction set.
    const struct base_kernels *base;

    // Filters a chunk by (-1 0 9 16 9 0 -1) / 32, and keeps every other sample.
    void (*decimate)(struct half_band *half_band, const float complex *samples,
                     float complex *halved);
    // Decodes a chunk, takes off the DC, mixes and halves. It returns what `decode` does.
    float (*downconvert)(const struct downconversion *job, const void *raw, float complex *out);
    // Fills a segment. Each output is the dot product of the inputs from its position's whole part
    // on, and the phase that its fraction picks.
    void (*resample)(const struct polyphase_bank *bank, const float complex *inputs,
                     uint64_t position, struct segment_samples *segment);

    // Puts a segment in the strip's newest place, and filters the middle one, without delay, into a
    // `column` of the ring. It returns that one's mean power.
    float (*filter)(struct sample_strip *strip, const struct segment_samples *newest,
                    const struct filter_taps *taps, struct sample_ring *ring, size_t column);
};

extern const struct frontend_kernels frontend_kernels_plain, frontend_kernels_avx2,
    frontend_kernels_avx512;

static inline const struct frontend_kernels *frontend_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, frontend_kernels_plain, frontend_kernels_avx2,
                           frontend_kernels_avx512);
}
