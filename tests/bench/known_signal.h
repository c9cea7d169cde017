// A noisy signal whose bits, carrier and clock are known, so that a detector alone can be timed on
// it, and its answers checked.
#pragma once

#include <complex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/base/error.h"
#include "dsp/base/segment.h"

// Both arrays have a segment of context at each end, beyond the `segments` that are to be decided.
struct known_signal {
    int samples_per_bit;
    size_t segments;
    float complex *samples; // of unit power
    uint8_t *bits;
};

// Sent with the signal parameters of the timed detectors. `samples` is rounded down to whole
// segments.
struct known_signal known_signal_make(int samples_per_bit, size_t samples);
void known_signal_free(struct known_signal *signal);

// What a detector made of the signal's first `bits` bits, and how fast.
struct timing {
    size_t bits;
    float *soft;
    double bits_per_s;
    double error_rate;
};

struct timing timing_make(size_t bits);
void timing_free(struct timing *timing);

// Fills in the error rate, and fails if it is too high for that detector.
bool check_error_rate(const struct known_signal *signal, int window_bits, struct timing *timing,
                      struct error *error);
// Fails unless the soft bits that both have are the same, to within the tolerance.
bool check_agreement(const struct timing *one, const struct timing *other, double tolerance,
                     struct error *error);
