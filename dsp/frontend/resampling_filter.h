// The filter through which a stream changes its rate, as liquid-dsp designs it. It only has to keep
// aliases out of the passband, which as a rule takes about five taps for each input sample.
#pragma once

#include <stddef.h>

#include "dsp/base/error.h"

// Rates and widths are in any one unit.
struct rate_change {
    double input_rate, output_rate;
    double passband; // either side of 0 Hz
};

struct resampling_filter {
    unsigned taps;   // of the input; even
    unsigned phases; // for each input sample
    float *response; // taps * phases + 1 points, symmetric; the caller frees it
};

bool resampling_filter_design(struct resampling_filter *filter, struct rate_change change,
                              struct error *error);

// How often the rate can be halved with a very short filter.
int resampling_halvings(double input_rate, double passband);
