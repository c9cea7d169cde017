// The channel filter, which keeps adjacent channels and most of the noise out of the demodulator.
// It is a linear-phase FIR low-pass of 57 taps, a Kaiser-windowed sinc, at 7 samples a bit. The
// waveform chooses its cutoff. The `filter` kernel applies it.
#pragma once

#include "dsp/base/segment.h"

enum {
    // Either side of the middle tap. A reach of 6 bits took a tenth of the receiver's time, and
    // this one has the same passband.
    FILTER_REACH_BITS = 4,
    FILTER_REACH_SAMPLES = FILTER_REACH_BITS * SAMPLES_PER_BIT,
};

// The filter is symmetric.
struct filter_taps {
    float from_middle[1 + FILTER_REACH_SAMPLES];
};

void channel_filter_design(struct filter_taps *filter, double half_width_bit_rates);

// The autocorrelation, at a lag in samples, of white noise of unit power after the filter.
float channel_filter_noise_correlation(const struct filter_taps *filter, int lag);
