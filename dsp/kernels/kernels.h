// The table of CPU kernels. It is compiled once for each instruction set, and a stage picks its
// table when it is created, so no inner loop tests a flag. Only scratch space needs aligning.
#pragma once

#include <complex.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "dsp/base/error.h"
#include "dsp/base/iq_format.h"
#include "dsp/base/segment.h"
#include "dsp/base/simd.h"
#include "dsp/equalizer/taps.h"
#include "dsp/frontend/filter_taps.h"
#include "dsp/frontend/front_jobs.h"
#include "dsp/linalg/matrix.h"
#include "dsp/pcm/frame_format.h"
#include "dsp/pcmfm/references.h"
#include "dsp/pcmfm/residual_core.h"

enum {
    WIDEST_LANES = 16,
    STRIP_BITS = 3 * SEGMENT_BITS, // a segment between its two neighbours
    SPECTRUM_SCRATCH_PER_BIN = 4,
    PEAK_MAX_BINS = 2048,
    SAMPLE_RING_BITS = 128 * SEGMENT_BITS,
    SAMPLE_RING_ROW = SAMPLE_RING_BITS + SEGMENT_BITS,
    TRELLIS_BATCH_SEGMENTS = WIDEST_LANES,
    TRELLIS_BATCH_COLUMNS = TRELLIS_BATCH_SEGMENTS + 2, // with a neighbour at either end
    MATCH_WORDS = WIDEST_LANES,
};

struct sample_strip {
    float re[SAMPLES_PER_BIT][STRIP_BITS];
    float im[SAMPLES_PER_BIT][STRIP_BITS];
};

struct correlation_strip {
    float re[PATTERNS][STRIP_BITS];
    float im[PATTERNS][STRIP_BITS];
};

enum strip_place {
    STRIP_MIDDLE = SEGMENT_BITS,
    STRIP_NEWEST = 2 * SEGMENT_BITS,
};

// A strip moves on by a segment without a copy: it slides SEGMENT_BITS floats along a longer array.
// Each row's newest place is then what had been the next row's oldest.
static inline void *strip_slid(float *track, size_t segments)
{
    return track + segments * SEGMENT_BITS;
}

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

// The first segment is repeated after the last, so that a vector can be read from anywhere.
struct sample_ring {
    float re[SAMPLES_PER_BIT][SAMPLE_RING_ROW];
    float im[SAMPLES_PER_BIT][SAMPLE_RING_ROW];
};

// xoshiro128+ generators side by side.
struct noise_source {
    uint32_t state[4][WIDEST_LANES];
};

#define SUREST_LLR 32.0f // a chance of 1e-14

// Chances that bits are wrong, summed apart for each place in a segment.
struct chance_sums {
    float wrong[SEGMENT_BITS];
    float wrong_alone[SEGMENT_BITS]; // just one of a bit and the one before
    float last_chance;
};

// A bit for each of a segment's margins, the first on top.
struct margin_signs {
    uint32_t positive, negative;
};

struct sought_pattern {
    uint32_t expected[MAX_SYNC_BITS]; // each of its bits, as a word of zeros or of ones
    int bits, allowed_errors;
};

struct kernels {
    // Converts to full scale 1, and returns the sum of |sample|^2. A part that is not finite, or
    // is beyond LARGEST_SAMPLE or SMALLEST_SAMPLE, becomes 0.
    float (*decode)(enum iq_format format, const void *raw, size_t count, float complex *samples);
    // The reverse; integers are rounded and clipped.
    void (*encode)(enum iq_format format, const float complex *samples, size_t count, void *raw);
    // samples[i] *= start * oscillator[i]
    void (*mix)(float complex *samples, size_t count, float complex start,
                const float complex *nco);

    // Filters a chunk by (-1 0 9 16 9 0 -1) / 32, and keeps every other sample.
    void (*halve)(struct half_band *half_band, const float complex *samples, float complex *halved);
    // Decodes a chunk, takes off the DC, mixes and halves. It returns what `decode` does.
    float (*downconvert)(const struct downconversion *job, const void *raw, float complex *out);
    // Fills a segment. Each output is the dot product of the inputs from its position's whole part
    // on, and the phase that its fraction picks.
    void (*resample)(const struct polyphase_bank *bank, const float complex *inputs,
                     uint64_t position, struct segment_samples *segment);

    // For these three, `count` is a multiple of WIDEST_LANES.
    // samples[i] = amplitude * exp(2 pi j cycles[i])
    void (*modulate)(const float *cycles, size_t count, float amplitude, float complex *samples);
    // Adds complex Gaussian noise whose mean power is rms^2.
    void (*add_noise)(struct noise_source *source, float rms, size_t count, float complex *samples);
    // The sum of (re[i] + j im[i]) * exp(-2 pi j (first_cycles + i * step_cycles)).
    float complex (*project)(const float *re, const float *im, size_t count, float first_cycles,
                             float step_cycles);

    // |DFT|^2 of the series, padded with zeros to `bins`: a power of two, WIDEST_LANES or more.
    // `scratch` begins on a cache line, and holds SPECTRUM_SCRATCH_PER_BIN floats for each bin.
    void (*power_spectrum)(const float *re, const float *im, size_t count, size_t bins,
                           float *scratch, float *power);
    // The bin with the greatest power[bin] - scale * handicaps[bin], of up to PEAK_MAX_BINS.
    size_t (*find_peak)(const float *power, const float *handicaps, float scale, size_t bins);

    // Puts a segment in the strip's newest place, and filters the middle one, without delay, into a
    // `column` of the ring. It returns that one's mean power.
    float (*filter)(struct sample_strip *strip, const struct segment_samples *newest,
                    const struct filter_taps *taps, struct sample_ring *ring, size_t column);
    // Fills half a segment, from `first_bit` on, by cubic interpolation.
    void (*interpolate)(const struct sample_ring *ring, struct ring_position from,
                        struct segment_samples *segment, int first_bit);
    float (*mean_power)(const struct segment_samples *segment);
    // The mean of (|sample|^2 / power - 1)^2: 0 for a constant envelope of that power, 1 for noise.
    float (*ripple)(const struct segment_samples *segment, float power);

    // For the segment that begins at a `column` of the ring, the mean of x[n + 7] conj(x[n]), which
    // reaches one bit into the next segment.
    float complex (*autocorrelate)(const struct sample_ring *ring, size_t column);

    // Where in the bit the frequency changes, over half a segment and two bits more, in rows as a
    // segment has them: the mean of what bends_of_bit sums.
    float complex (*bends)(const float *re, const float *im, size_t row_length, float power);

    void (*tune)(const struct waveform *waveform, struct signal_params signal,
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

    // These three read a whole segment's margins.
    struct margin_signs (*signs)(const float *soft);
    // Rounds each to steps, from `fewest_steps` to 127 either way; but 0 stays 0.
    void (*soften)(const float *soft, float steps_per_unit, float fewest_steps, int8_t *steps);
    // Adds those of the first `count` bits, each right to 0.4 %.
    void (*add_chances)(const float *soft, int count, float llr_scale, struct chance_sums *sums);

    // Marks the bits of `count` words where the pattern begins, either way up. In each word the
    // earliest is on top. `places` has room for MATCH_WORDS, and `words` holds one more.
    void (*match)(const uint32_t *words, size_t count, const struct sought_pattern *pattern,
                  uint32_t *places);

    // Filters the middle one of three consecutive segments.
    void (*equalize)(const struct segment_samples *const segments[3], const struct taps *taps,
                     struct segment_samples *output);
    // Scales all the points to a mean power of 1, unless they are silent.
    void (*normalise)(struct points *points);
    // Returns the output's mean power.
    float (*convolve)(const struct points *input, const struct taps *taps, struct points *output);
    // For each tap k, the mean over the block of conj(input[n + k]) other[n].
    void (*cross_correlate)(const struct points *input, const struct points *other,
                            struct taps *means);
    // Adds step * change to the output. The shortfall is what would then bring each point to the
    // mean magnitude of its piece.
    struct envelope (*level)(const struct points *change, float step, struct points *output,
                             struct points *shortfall);

    // y = A x; returns |y|^2.
    double (*multiply)(struct matrix a, const double *x, double *y);
    // x = A'y
    void (*multiply_transposed)(struct matrix a, const double *y, double *x);
};

extern const struct kernels kernels_plain, kernels_avx2, kernels_avx512;

// NULL if this CPU lacks the instructions.
const struct kernels *kernels_select(enum simd_level level, struct error *error);

void noise_source_seed(struct noise_source *source, uint64_t seed);
