// Downconverts one band of an excerpt: it is mixed to 0 Hz, filtered, and resampled to a rate that
// follows its width.
#pragma once

#include "dsp/frontend/kernels.h"
#include "dsp/scan/excerpt.h"

#define BASEBAND_OVERSAMPLING 3.5 // samples for each cycle of the band's width
#define WIDEST_BAND_CYCLES    0.8 // the resampler's limit

enum {
    BASEBAND_MAX_SAMPLES = 1 << 17 // some 20,000 bits, whose clock shows at 6 dB whatever the index
};

// A band of the excerpt's spectrum, in cycles for each of its samples.
struct slice {
    double centre_cycles, width_cycles;
};

struct baseband {
    struct slice slice;
    double step_samples; // samples of the excerpt for each of the baseband's
    size_t count;
    float re[BASEBAND_MAX_SAMPLES], im[BASEBAND_MAX_SAMPLES]; // of mean power 1
};

// How many of an excerpt's samples fill the baseband, for a band of that width.
static inline double baseband_reach_samples(double width_cycles)
{
    return BASEBAND_MAX_SAMPLES / (BASEBAND_OVERSAMPLING * width_cycles);
}

bool baseband_extract(struct baseband *baseband, struct excerpt excerpt, struct slice slice,
                      const struct frontend_kernels *kernels, struct error *error);
