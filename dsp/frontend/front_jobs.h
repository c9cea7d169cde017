// What the front end's kernels are given.
#pragma once

#include <complex.h>
#include <stdint.h>

#include "dsp/base/iq_format.h"

enum {
    CHUNK_SAMPLES = 256,
    HALF_BAND_PAST = 6,
    POLYPHASE_TAP_GROUP = 4,
    POLYPHASE_GROUP_PARTS = 2 * POLYPHASE_TAP_GROUP,
    POSITION_FRACTION_BITS = 32, // of a place among samples, in fixed point
};

// The end of the chunk before, in whatever form suits the kernel. All zeros is silence.
struct half_band {
    float complex past[16];
};

// A phasor c + j s for each sample of a chunk, in the form that multiplies fastest.
struct nco {
    float cosines[CHUNK_SAMPLES][2];      // c, c
    float signed_sines[CHUNK_SAMPLES][2]; // -s, s
};

struct downconversion {
    enum iq_format format;
    size_t sum_samples;  // a power of two, from 16 to a chunk
    float complex *sums; // gets the sum of each piece's samples, DC and all
    float complex dc;
    const struct nco *nco;       // or NULL, not to mix
    float complex start;         // multiplies the oscillator; of size 1
    struct half_band *half_band; // or NULL, not to halve
    const uint8_t *later_raw;    // a chunk to fetch into the cache meanwhile
};

struct polyphase_bank {
    size_t taps; // for each phase; whole groups
    size_t phases;
    uint64_t step;        // inputs for each output, in fixed point
    float *doubled_taps;  // each stands twice, for I and for Q
    float imaginary_sign; // -1 conjugates the output
};

static inline void nco_set(struct nco *nco, int at, float complex phasor)
{
    nco->cosines[at][0] = nco->cosines[at][1] = crealf(phasor);
    nco->signed_sines[at][0] = -cimagf(phasor);
    nco->signed_sines[at][1] = cimagf(phasor);
}

static inline size_t position_whole(uint64_t position)
{
    return (size_t)(position >> POSITION_FRACTION_BITS);
}

static inline size_t polyphase_phase(const struct polyphase_bank *bank, uint64_t position)
{
    return position_whole((uint32_t)position * (uint64_t)bank->phases);
}

static inline const float *polyphase_taps(const struct polyphase_bank *bank, uint64_t position)
{
    return bank->doubled_taps + 2 * bank->taps * polyphase_phase(bank, position);
}
