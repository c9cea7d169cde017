// Scores each carrier in a wide band by how much the spectrum around it looks like PCM/FM.
#pragma once

#include <complex.h>
#include <stddef.h>

#include "dsp/kernels/kernels.h"

struct band {
    double range_bit_rates; // either side of 0 Hz
    double mod_index;       // of the signal sought, roughly
};

// The carriers are evenly spaced, with 0 Hz in the middle.
struct band_shape {
    size_t step_samples; // about 64 bits; a power of two, and 256 or more
    size_t carriers;
    double spacing_cycles_per_sample;
};

// How far either side of a carrier its score looks.
double band_reach_bit_rates(double mod_index);

// Tables and scratch space; it remembers nothing from call to call.
struct band_spectrum;

struct band_spectrum *band_spectrum_create(struct band band, double samples_per_bit,
                                           const struct kernels *kernels, struct band_shape *shape,
                                           struct error *error);
void band_spectrum_destroy(struct band_spectrum *spectrum);

// Scores one step, in deviations of noise. A signal at 0 dB gets about 3, and at 12 dB about 10.
// The scores are good until the next call.
const float *band_spectrum_score(struct band_spectrum *spectrum, const float complex *samples);
