// The resampler: from raw samples at any rate to segments at a nominal 7 samples a bit, centred on
// the signal. A downconverter does the mixing and the coarse decimation. One polyphase filter then
// serves every ratio, by taking the nearest of its phases:
//
//     y[n] = sum over k of x[k] h(n r - k),   with r inputs for each output.
//
// h is a Kaiser-windowed sinc, which liquid-dsp designs. It only has to keep aliases out of the
// passband, so it is far shorter than a general resampler's: about five taps for each input sample.
// The GPU uses the same design.
#pragma once

#include <stddef.h>

#include "dsp/base/error.h"
#include "dsp/base/segment.h"
#include "dsp/frontend/settings.h"

// Rates and widths are in any one unit.
struct rate_change {
    double input_rate, output_rate;
    double passband;     // either side of 0 Hz
    double oversampling; // of the output, which then needs fewer phases; 0 counts as 1
};

// The prototype filter h.
struct resampling_filter {
    unsigned taps;   // its length in input samples; even
    unsigned phases; // its points for each input sample
    float *response; // taps * phases + 1 points, symmetric; the caller frees it
};

bool resampling_filter_design(struct resampling_filter *filter, struct rate_change change,
                              struct error *error);

enum {
    POLYPHASE_TAP_GROUP = 4, // complex samples in a 256-bit vector
    POLYPHASE_GROUP_PARTS = 2 * POLYPHASE_TAP_GROUP,
    POSITION_FRACTION_BITS = 32, // a position among the inputs is a fixed-point number
};

// The prototype split into its phases, as the `resample` kernel takes it.
struct polyphase_bank {
    size_t taps; // for each phase; whole groups
    size_t phases;
    uint64_t step;        // r, in fixed point
    float *doubled_taps;  // each stands twice, for I and for Q
    float imaginary_sign; // -1 conjugates the output, which swaps I and Q but for a fixed phase
};

static inline size_t position_whole(uint64_t position)
{
    return (size_t)(position >> POSITION_FRACTION_BITS);
}

static inline size_t polyphase_phase(const struct polyphase_bank *bank, uint64_t position)
{
    return position_whole((uint32_t)position * (uint64_t)bank->phases);
}

struct frontend_kernels;
struct resampler;

struct resampler *resampler_create(const struct front_end_settings *settings,
                                   const struct frontend_kernels *kernels, struct error *error);
void resampler_destroy(struct resampler *resampler);
void resampler_tune(struct resampler *resampler, double offset_cycles_per_sample);

// Works as downconverter_write does, but may take several chunks. resampler_next must have returned
// NULL since the last write.
size_t resampler_write(struct resampler *resampler, const void *raw, size_t count, double *energy);
// The next whole segment, good until the next call, or NULL if it needs more samples.
const struct segment_samples *resampler_next(struct resampler *resampler);

// Output sample n lies at input sample n times this: the filters' delay is taken out.
double resampler_step_samples(const struct resampler *resampler);
// The input sample at the middle of the last segment.
uint64_t resampler_middle_sample(const struct resampler *resampler);

// As in dsp/base/stage.h.
void resampler_save(struct resampler *resampler);
void resampler_restore(struct resampler *resampler);
void resampler_reset(struct resampler *resampler);
