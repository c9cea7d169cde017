// A noise squelch for frames. It tells a frame of signal from one of noise by its own soft bits,
// for a frame synchroniser that checks too few sync patterns to do so, as with single packets.
//
// The receiver's lock will not do: it comes late for a short, weak packet, and outlasts a strong
// one. But a signal's soft values x all have about one magnitude, while noise is Gaussian. So
//
//     scatter = 1 - mean(|x|)^2 / mean(x^2)
//
// is 1 - 2 / pi for noise at any level, and 0.17 for a signal at 4 dB. This is the ratio of Geary's
// test of normality; the thresholds are our own.
#pragma once

#include "dsp/base/error.h"
#include "dsp/base/soft_bits.h"

struct squelch_bit {
    float magnitude;
    float strictness; // scales the threshold, by what the receiver's lock detector said there
};

struct squelch {
    struct squelch_bit *bits; // a ring
    uint64_t bit_mask, end_bit;
};

// It keeps at least `bits`. Close it even if this fails. A zeroed one can be closed too.
bool squelch_open(struct squelch *squelch, size_t bits, struct error *error);
void squelch_close(struct squelch *squelch);

// It keeps the soft values of the line, not of the data: the thresholds were fitted to those.
void squelch_append(struct squelch *squelch, const struct soft_bits *run);

// Whether those bits begin with a signal. A packet may be shorter than its frame, so the test is
// made on ever longer beginnings until one passes.
bool squelch_passes(const struct squelch *squelch, uint64_t first_bit, size_t bits);

// How far ln(scatter) must lie below that of noise, in a test of so many bits.
double squelch_threshold(double bits);
