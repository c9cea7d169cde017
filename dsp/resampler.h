// From raw samples at any rate to cells at a nominal 7 samples a bit, centred on the signal.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "dsp/kernels/kernels.h"

struct resampler_settings {
    enum iq_format format;
    bool swap_iq;
    double samples_per_bit;
    double offset_cycles_per_sample;
    double passband_bit_rates; // either side of the offset: what must be free of aliases
};

struct resampler;

struct resampler *resampler_create(const struct resampler_settings *settings,
                                   const struct kernels *kernels, struct error *error);
void resampler_destroy(struct resampler *resampler);
void resampler_reset(struct resampler *resampler);

// Takes as many samples as there is room for, and returns how many. There is always room once
// resampler_next has returned NULL. Their sum of |sample|^2 is added to `energy`.
size_t resampler_write(struct resampler *resampler, const void *raw, size_t count, double *energy);
// Fills that room with zeros.
void resampler_write_silence(struct resampler *resampler);

// The next whole cell, good until the next call, or NULL if it needs more samples.
const struct cell_samples *resampler_next(struct resampler *resampler);

// Output sample n lies at input sample n times this: the filter's delay is taken out.
double resampler_step_samples(const struct resampler *resampler);

// Remembers the state, and goes back to it.
void resampler_save(struct resampler *resampler);
void resampler_restore(struct resampler *resampler);
