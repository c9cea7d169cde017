// Scores each carrier in a wide band by how much the spectrum around it looks like PCM/FM.
#pragma once

#include "dsp/frontend/afc_core.h"
#include "dsp/frontend/kernels.h"

// Tables and scratch space; it remembers nothing from call to call.
struct band_spectrum;

struct band_spectrum *band_spectrum_create(const struct afc_design *design,
                                           const struct frontend_kernels *kernels,
                                           struct error *error);
void band_spectrum_destroy(struct band_spectrum *spectrum);

// Scores one step. The scores are good until the next call.
const float *band_spectrum_score(struct band_spectrum *spectrum, const float complex *samples);
