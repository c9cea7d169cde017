// For a search range wider than the synchroniser's: holds the samples back until the band search
// has found the signal in them, and then moves it to near 0 Hz.
#pragma once

#include "dsp/frontend/downconverter.h"

struct steerer;

// How its output lies against its input.
struct steerer_timing {
    int halvings;
    double delay_samples; // of the output; the samples held back are no part of it
};

struct steerer *steerer_create(const struct front_end_settings *settings, struct band band,
                               const struct kernels *kernels, struct steerer_timing *timing,
                               struct error *error);
void steerer_destroy(struct steerer *steerer);
void steerer_reset(struct steerer *steerer);
void steerer_tune(struct steerer *steerer, double offset_cycles_per_sample);

// These two work as the downconverter's do.
size_t steerer_write(struct steerer *steerer, const void *raw, size_t count, double *energy);
void steerer_write_silence(struct steerer *steerer);
// To be called after each write. Gives a chunk from some hundreds of bits before, good until the
// next write, or NULL.
const float complex *steerer_read(struct steerer *steerer);

// The frequency that was moved to 0 Hz, at a sample given out in the last few hundred bits.
float steerer_bit_rates_at(const struct steerer *steerer, uint64_t sample);

// Remembers the state, and goes back to it.
void steerer_save(struct steerer *steerer);
void steerer_restore(struct steerer *steerer);
