// The digital downconverter (DDC): it turns raw samples x into floats, takes off the DC estimate d,
// mixes the signal from the offset f to 0 Hz with an NCO, and decimates:
//
//     y[n] = (x[n] - d) exp(-2 pi j f n),   and then a cascade of half-band decimators.
//
// Each decimator has the maximally flat 7-tap filter (-1 0 9 16 9 0 -1) / 32. The cascade stops
// where that filter would let aliases into the passband, and the resampler does the rest.
//
// The work is done on chunks at fixed places in the stream, so that rounding does not depend on how
// the input is cut.
#pragma once

#include <stdbool.h>

#include "dsp/base/memory.h"
#include "dsp/frontend/dc_remover.h"
#include "dsp/frontend/kernels.h"
#include "dsp/frontend/settings.h"

enum {
    HALF_BAND_PAST = 6,        // samples: the filter's taps, less one
    MAX_HALF_BAND_STAGES = 13, // enough for 100,000 samples a bit
};

// A decimator's delay line, in whatever form suits the kernel. All zeros is silence.
struct half_band {
    float complex past[16]; // two AVX-512 vectors
};

// The NCO's phasor c + j s for each sample of a chunk, in the form that multiplies fastest.
struct nco {
    float cosines[CHUNK_SAMPLES][2];      // c, c
    float signed_sines[CHUNK_SAMPLES][2]; // -s, s
};

static inline void nco_set(struct nco *nco, int at, float complex phasor)
{
    nco->cosines[at][0] = nco->cosines[at][1] = crealf(phasor);
    nco->signed_sines[at][0] = -cimagf(phasor);
    nco->signed_sines[at][1] = cimagf(phasor);
}

// What the `downconvert` kernel is to do with one chunk.
struct downconversion {
    enum iq_format format;
    size_t sum_samples;  // a power of two, from 16 to a chunk
    float complex *sums; // gets the sums of so many input samples each, for the DC remover
    float complex dc;
    const struct nco *nco;       // or NULL, not to mix
    float complex start;         // the NCO's phasor at the chunk's first sample
    struct half_band *half_band; // or NULL, not to decimate
    const uint8_t *later_raw;    // a chunk to fetch into the cache meanwhile
};

struct downconverter {
    _Alignas(CACHE_LINE_BYTES) struct nco nco;
    const struct frontend_kernels *kernels;
    enum iq_format format;
    bool swap_iq, mixes;
    double complex rotation_per_chunk; // of the NCO
    struct dc_design dc;
    double delay_samples; // how late the output is, in its own samples
    int half_band_stages;
};

// One decimator, with the chunk that it is gathering.
struct decimator {
    // The first one's samples are raw, and lie here only while they are less than a chunk.
    _Alignas(CACHE_LINE_BYTES) float complex samples[CHUNK_SAMPLES];
    struct half_band half_band;
    size_t filled;
};

// All zeros is the start of a stream.
struct downconverter_state {
    struct decimator decimators[MAX_HALF_BAND_STAGES];
    struct dc_remover dc;
    double complex nco_less_one; // the phasor at the next chunk, less 1 so that zero is a start
    int silent_writes;
};

// Where output is appended. A write adds at most half a chunk, or a whole one without decimation.
struct downconverted {
    float complex *samples;
    size_t count;
};

// How many half-band decimators keep this passband, either side of 0 Hz, free of aliases.
int half_band_stages(double samples_per_bit, double passband_bit_rates);

// With `swap_iq`, the output is left conjugated: that is cheaper to undo at a lower rate.
void downconverter_design(struct downconverter *converter,
                          const struct front_end_settings *settings,
                          const struct frontend_kernels *kernels);

// Sets the frequency that is moved to 0 Hz.
void downconverter_tune(struct downconverter *converter, double offset_cycles_per_sample);

// Takes samples up to the end of a chunk, and returns how many. Their sum of |sample|^2 is added to
// `energy`. A null `raw` writes some zeros instead, and ends the stream: only more zeros may
// follow.
size_t downconverter_write(const struct downconverter *converter, struct downconverter_state *state,
                           const void *raw, size_t count, double *energy,
                           struct downconverted *output);
