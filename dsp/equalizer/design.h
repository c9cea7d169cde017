// All that an equalizer works out from its settings. The host makes it for a GPU's as well.
#pragma once

#include "dsp/equalizer/taps.h"
#include "dsp/frontend/filter_taps.h"

// The solver is real, so a complex vector is all its real parts, and then all its imaginary ones.
enum {
    TAP_PARTS = 2 * TAPS,
    BIN_PARTS = 2 * RESPONSE_BINS,
};

struct equalizer_settings {
    double bit_rate_hz;
    double half_width_bit_rates; // of the channel filter
};

struct equalizer_design {
    double transform[BIN_PARTS * TAP_PARTS]; // the matrix that takes taps to their response
    struct filter_taps filter;               // the channel filter, through which the fit looks
    int blocks_per_update;
};

void equalizer_design_make(struct equalizer_design *design,
                           const struct equalizer_settings *settings);

// In cycles a point.
PORTABLE double bin_frequency(int bin)
{
    return (double)bin / RESPONSE_BINS - 0.5;
}
