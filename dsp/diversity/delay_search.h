// Finds the delay and the carrier offset between two antennas, from their samples alone. Neither
// needs lock, or even to be strong enough for it.
//
// A search of the whole cross-ambiguity function would cost too much, so it takes three steps:
//
// 1. A delay-and-multiply detector turns each signal into its frequency against time, in which a
//    carrier offset is only a constant phase. The two are cross-correlated at every delay.
// 2. At each likely delay, the product of one signal and the other's conjugate has lost its
//    modulation. Its spectrum gives the offset between the carriers.
// 3. With that offset removed, the signals themselves are correlated at nearby delays. That gives
//    the delay to a fraction of a sample, its drift, and the proof that the signals are the same.
#pragma once

#include "dsp/diversity/alignment.h"
#include "dsp/diversity/correlator.h"
#include "dsp/diversity/delay_line.h"

enum {
    // Two antennas at 0 dB match by a wide margin in this, and clocks that are 200 ppm apart drift
    // by under a bit to either end.
    PROBE_BITS = 8192,
    PROBE_BLOCKS = PROBE_BITS / BLOCK_BITS,
    PROBE_SAMPLES = PROBE_BLOCKS * BLOCK_SAMPLES,
};

// An antenna's samples, up to the one that is taken to lie at the same time as the other's.
struct searched_line {
    const struct delay_line *line;
    int64_t end;
};

struct correlator_fft *delay_search_create(struct error *error);

// Tries delays of up to `reach_bits` either way. Of several that match alike, it takes the least.
struct delay_match delay_search(struct correlator_fft *correlator, struct searched_line reference,
                                struct searched_line other, int64_t reach_bits);
