// How a wide band's spectrum is taken and scored, on the host or on a GPU.
//
// A carrier's score is the mean log power over the signal's width, less that just outside it. So
// neither the level, nor a sloping floor, nor a much wider signal counts, and the noise need not be
// known. In deviations of noise, a signal at 0 dB gets about 3, and at 12 dB about 10.
#pragma once

#include "dsp/frontend/settings.h"

enum {
    AFC_STEP_FRAMES = 4, // about 64 bits
    // Each bin takes the lesser of the two this far either side. A spur cannot fill both.
    AFC_SPUR_BINS = 4,
    BAND_MAX_WEIGHTS = 128,
};

struct afc_design {
    size_t frame_samples; // a power of two, and 64 or more
    size_t carriers;      // a bin apart, with 0 Hz in the middle
    float spacing_bit_rates;
    size_t bins;         // around 0 Hz, that the scores draw on
    int tone_reach_bins; // from a carrier
    size_t weight_count;
    float weights[BAND_MAX_WEIGHTS];
};

// How far either side of the offset the search needs the input free of aliases.
double band_passband_bit_rates(struct band band, double channel_bit_rates);

void afc_design_make(struct afc_design *design, struct band band, double samples_per_bit);

// Fills in a frame's window.
void afc_design_window(const struct afc_design *design, float *window);
