// From raw samples at any rate to segments at a nominal 7 samples a bit, centred on the signal.
#pragma once

#include <stddef.h>

#include "dsp/base/error.h"
#include "dsp/base/segment.h"
#include "dsp/frontend/settings.h"

// The filter through which a stream changes its rate, as liquid-dsp designs it. It only has to keep
// aliases out of the passband, which as a rule takes about five taps for each input sample.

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

struct frontend_kernels;
struct resampler;

struct resampler *resampler_create(const struct front_end_settings *settings,
                                   const struct frontend_kernels *kernels, struct error *error);
void resampler_destroy(struct resampler *resampler);
void resampler_reset(struct resampler *resampler);
void resampler_tune(struct resampler *resampler, double offset_cycles_per_sample);

// Takes some of the samples, and returns how many. Their sum of |sample|^2 is added to `energy`.
// resampler_next must have returned NULL since the last write.
size_t resampler_write(struct resampler *resampler, const void *raw, size_t count, double *energy);
// The same with some zeros. Only more zeros may follow, until the state is restored or reset.
void resampler_write_silence(struct resampler *resampler);

// The next whole segment, good until the next call, or NULL if it needs more samples.
const struct segment_samples *resampler_next(struct resampler *resampler);

// Output sample n lies at input sample n times this: the filter's delay is taken out.
double resampler_step_samples(const struct resampler *resampler);

// Remembers the state, and goes back to it.
void resampler_save(struct resampler *resampler);
void resampler_restore(struct resampler *resampler);
