// From raw samples to segments with the signal near 0 Hz: the resampler, and ahead of it the
// steerer, if the signal has to be sought in a wide band.
#pragma once

#include "dsp/base/stage.h"
#include "dsp/frontend/downconverter.h"

struct front_end;

// A band whose range is 0 needs no steering.
struct front_end *front_end_create(const struct front_end_settings *settings,
                                   const struct frontend_kernels *kernels, struct error *error);
struct stage front_end_stage(struct front_end *front_end);
// As downconverter_tune. A reset must follow.
void front_end_tune(struct front_end *front_end, double offset_cycles_per_sample);

// These work as the resampler's do. A segment's steering is the frequency, counted from the stated
// offset, that was moved to 0 Hz.
size_t front_end_write(struct front_end *front_end, const void *raw, size_t count, double *energy);
void front_end_write_silence(struct front_end *front_end);
const struct segment_samples *front_end_next(struct front_end *front_end,
                                             float *afc_offset_bit_rates);
double front_end_step_samples(const struct front_end *front_end);
