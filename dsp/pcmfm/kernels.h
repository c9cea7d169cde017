// The SIMD kernels of the PCM/FM synchroniser and detectors.
// dsp/base/simd.h says how a table is built and chosen.
#pragma once

#include "dsp/frontend/kernels.h"
#include "dsp/pcmfm/references.h"
#include "dsp/pcmfm/residual_core.h"

enum {
    TRELLIS_BATCH_SEGMENTS = WIDEST_LANES,
    TRELLIS_BATCH_COLUMNS = TRELLIS_BATCH_SEGMENTS + 2, // with a neighbour at either end
};

struct correlation_strip {
    float re[PATTERNS][STRIP_BITS];
    float im[PATTERNS][STRIP_BITS];
};

struct decided_segment {
    float soft[SEGMENT_BITS];
    const struct correlation_strip *correlations; // in its middle
    struct signal_params signal;                  // that those were made with
    float gain;
};

// z[k] conj(z[k - 1]) of a residual z; 0 where that has no such bits.
struct bit_steps {
    float re[SEGMENT_BITS], im[SEGMENT_BITS];
};

// Consecutive segments lie side by side here, since the trellis has to take a segment's bits in
// turn.
struct trellis_batch {
    float correlations[SEGMENT_BITS][2 * PATTERNS]
                      [TRELLIS_BATCH_COLUMNS]; // real rows, then imaginary
    float turn_re[2][TRELLIS_BATCH_COLUMNS], turn_im[2][TRELLIS_BATCH_COLUMNS]; // across a 0, a 1
    float memory_bits[TRELLIS_BATCH_COLUMNS];
};

struct pcmfm_kernels {
    // The earlier stages' kernels, for the same instruction set.
    const struct base_kernels *base;
    const struct frontend_kernels *frontend;

    // Fills half a segment, from `first_bit` on, by cubic interpolation.
    void (*interpolate)(const struct sample_ring *ring, struct ring_position from,
                        struct segment_samples *segment, int first_bit);
    // The mean of (|sample|^2 / power - 1)^2: 0 for a constant envelope of that power, 1 for noise.
    float (*ripple)(const struct segment_samples *segment, float power);

    // For the segment that begins at a `column` of the ring, the mean of x[n + 7] conj(x[n]), which
    // reaches one bit into the next segment.
    float complex (*autocorrelate)(const struct sample_ring *ring, size_t column);

    // Where in the bit the frequency changes, over half a segment and two bits more, in rows as a
    // segment has them: the mean of what bends_of_bit sums.
    float complex (*bends)(const float *re, const float *im, size_t row_length, float power);

    void (*tune)(const struct reference_phases *waveform, struct signal_params signal,
                 struct references *references);
    void (*correlate)(const struct segment_samples *segment, const struct references *references,
                      struct correlation_strip *strip, enum strip_place place);
    // MSD's margins for the strip's middle segment.
    void (*detect)(const struct correlation_strip *strip, const struct references *references,
                   int window_bits, float soft[SEGMENT_BITS]);
    // Fills in all that a residual owes to the decisions.
    void (*residual)(const struct decided_segment *segment, struct residual *sums,
                     struct bit_steps *steps);
    // The trellis's margins for `segments` segments, from the batch's second column on.
    void (*trellis)(const struct trellis_batch *batch, int segments, float *soft);
    // How well each half of the strip's middle segment fits the references: the mean magnitude of
    // MSD-3's best correlation, for each sample. With zeros either side of the segment, a perfect
    // fit gives the signal's amplitude.
    void (*fit)(const struct correlation_strip *strip, const struct references *references,
                float halves[2]);
};

extern const struct pcmfm_kernels pcmfm_kernels_plain, pcmfm_kernels_avx2, pcmfm_kernels_avx512;

static inline const struct pcmfm_kernels *pcmfm_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, pcmfm_kernels_plain, pcmfm_kernels_avx2, pcmfm_kernels_avx512);
}
