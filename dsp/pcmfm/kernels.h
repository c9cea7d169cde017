// The table of this folder's SIMD kernels, and the layouts of their data. Each kernel is written in
// its stage's *_kernels.h, and dsp/base/simd.h says how a table is built and chosen.
#pragma once

#include "dsp/base/memory.h"
#include "dsp/frontend/kernels.h"
#include "dsp/pcmfm/carrier_recovery_core.h"
#include "dsp/pcmfm/runs_core.h"

enum {
    TRELLIS_BATCH_SEGMENTS = WIDEST_LANES,
    TRELLIS_BATCH_COLUMNS = TRELLIS_BATCH_SEGMENTS + 2, // with a neighbour at either end
};

// 1 << bit. A loop that reads these can be vectorised for any CPU, which one that shifts cannot.
#define FOUR_MASKS(bit) 1U << (bit), 2U << (bit), 4U << (bit), 8U << (bit)
static const uint32_t BIT_MASKS[SEGMENT_BITS] = {FOUR_MASKS(0),  FOUR_MASKS(4),  FOUR_MASKS(8),
                                                 FOUR_MASKS(12), FOUR_MASKS(16), FOUR_MASKS(20),
                                                 FOUR_MASKS(24), FOUR_MASKS(28)};

// Each bit's correlation with each pattern, for a segment and its two neighbours.
struct correlation_strip {
    float re[PATTERNS][STRIP_BITS];
    float im[PATTERNS][STRIP_BITS];
};

struct decided_segment {
    uint32_t bits;                                // the earliest lowest
    const struct correlation_strip *correlations; // the segment is in the middle
    struct signal_params signal;                  // that those were made with
    float gain;
};

// The phase steps z[k] conj(z[k - 1]) of a residual z; 0 at the segment's ends.
struct bit_steps {
    float re[SEGMENT_BITS], im[SEGMENT_BITS];
};

// The trellis has to take a segment's bits in order, so here each lane has a segment of its own.
struct trellis_batch {
    // For each bit, the real parts and then the imaginary parts.
    float correlations[SEGMENT_BITS][2 * PATTERNS][TRELLIS_BATCH_COLUMNS];
    // The phase advance across a 0 and across a 1.
    float advance_re[2][TRELLIS_BATCH_COLUMNS], advance_im[2][TRELLIS_BATCH_COLUMNS];
    float memory_bits[TRELLIS_BATCH_COLUMNS];
};

struct pcmfm_kernels {
    // The earlier stages' kernels, for the same instruction set.
    const struct base_kernels *base;
    const struct frontend_kernels *frontend;

    // segments_kernels.h
    // The mean of (|x|^2 / power - 1)^2.
    float (*envelope_variance)(const struct segment_samples *segment, float power);
    // The mean of x[n + 7] conj(x[n]) over the segment that begins at a `column` of the ring. It
    // reaches one bit into the next segment.
    float complex (*autocorrelate)(const struct sample_ring *ring, size_t column);

    // msd_kernels.h
    void (*make_references)(const struct reference_phases *phases, struct signal_params signal,
                            struct references *references);
    void (*correlate)(const struct segment_samples *segment, const struct references *references,
                      struct correlation_strip *strip, enum strip_place place);
    // The soft bits of the strip's middle segment.
    void (*msd)(const struct correlation_strip *strip, const struct references *references,
                int window_bits, float soft[SEGMENT_BITS]);
    // The MSD metric of each half of that segment, as msd_core.h defines it.
    void (*metric)(const struct correlation_strip *strip, const struct references *references,
                   float halves[2]);

    // trellis_kernels.h. The soft bits of `segments` segments, from the batch's second column on.
    void (*trellis)(const struct trellis_batch *batch, int segments, float *soft);

    // discriminator_kernels.h. The frequency of each bit, in bit rates.
    void (*discriminate)(const struct segment_samples *segment, float frequencies[SEGMENT_BITS]);

    // timing_estimator_kernels.h. The mean for each sample of what transitions_of_bit sums, over
    // half a segment. It reads two bits more, from rows as a segment or the ring has them.
    float complex (*transitions)(const float *re, const float *im, size_t row_length, float power);

    // interpolator_kernels.h. Fills half a segment, from `first_bit` on.
    void (*interpolate)(const struct sample_ring *ring, struct ring_position from,
                        struct segment_samples *segment, int first_bit);

    // carrier_recovery_kernels.h. Fills in the residual's lag products and its power.
    void (*residual)(const struct decided_segment *segment, struct residual *sums,
                     struct bit_steps *steps);
};

extern const struct pcmfm_kernels FOR_EACH_LEVEL(pcmfm_kernels);

static inline const struct pcmfm_kernels *pcmfm_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, pcmfm_kernels);
}

// What the synchroniser's stages need to correlate one segment alone. They all share one.
struct correlator {
    _Alignas(CACHE_LINE_BYTES) struct correlation_strip strip; // zero outside its middle segment
    const struct pcmfm_kernels *kernels;
    struct reference_phases phases;
};

static inline void correlator_load(struct correlator *correlator,
                                   const struct segment_samples *samples,
                                   const struct references *references)
{
    correlator->kernels->correlate(samples, references, &correlator->strip, STRIP_MIDDLE);
}

// A bit for each of a segment's values that is over `least`, the earliest lowest.
static inline uint32_t bits_over(const float values[SEGMENT_BITS], float least)
{
    uint32_t bits = 0;
    for (int bit = 0; bit < SEGMENT_BITS; bit++)
        bits |= BIT_MASKS[bit] & -(uint32_t)(values[bit] > least);
    return bits;
}

// The hard decisions on the loaded segment, the earliest bit lowest.
static inline uint32_t correlator_decide(const struct correlator *correlator,
                                         const struct references *references, int window_bits,
                                         float soft[SEGMENT_BITS])
{
    correlator->kernels->msd(&correlator->strip, references, window_bits, soft);
    return bits_over(soft, 0);
}
