// For a search range wider than the synchroniser's: holds the samples back until the band search
// has found the signal in them, and then moves it to near 0 Hz.
#pragma once

#include "dsp/frontend/downconverter.h"

struct afc;

// How its output lies against its input.
struct afc_timing {
    int halvings;
    double delay_samples; // of the output; the samples held back are no part of it
};

struct afc *afc_create(const struct front_end_settings *settings,
                       const struct frontend_kernels *kernels, struct afc_timing *timing,
                       struct error *error);
void afc_destroy(struct afc *afc);
void afc_reset(struct afc *afc);
void afc_tune(struct afc *afc, double offset_cycles_per_sample);

// These two work as the downconverter's do.
size_t afc_write(struct afc *afc, const void *raw, size_t count, double *energy);
void afc_write_silence(struct afc *afc);
// To be called after each write. Gives a chunk from some hundreds of bits before, good until the
// next write, or NULL.
const float complex *afc_read(struct afc *afc);

// The frequency that was moved to 0 Hz, at a sample given out in the last few hundred bits.
float afc_bit_rates_at(const struct afc *afc, uint64_t sample);

// Remembers the state, and goes back to it.
void afc_save(struct afc *afc);
void afc_restore(struct afc *afc);
