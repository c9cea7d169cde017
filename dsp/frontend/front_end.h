// The front end turns raw samples at any rate into segments at 7 samples a bit, with the signal
// near 0 Hz. As a rule that is the resampler's work alone:
//
//     raw -> downconverter (DC remover, NCO, half-band decimators) -> polyphase filter -> segments
//
// If the carrier may be further off than the demodulator can search, the AFC goes ahead of it:
//
//     raw -> downconverter to the whole search range -> carrier acquisition -> NCO -> resampler
#pragma once

#include <stddef.h>

#include "dsp/base/error.h"
#include "dsp/base/stage.h"
#include "dsp/frontend/kernels.h"
#include "dsp/frontend/settings.h"

struct front_end;

struct front_end *front_end_create(const struct front_end_settings *settings,
                                   const struct frontend_kernels *kernels, struct error *error);
struct stage front_end_stage(struct front_end *front_end);
// Sets the frequency that is moved to 0 Hz. A reset must follow.
void front_end_tune(struct front_end *front_end, double offset_cycles_per_sample);

// Takes some of the samples, and returns how many. Their sum of |sample|^2 is added to `energy`.
// front_end_next must have returned NULL since the last write.
size_t front_end_write(struct front_end *front_end, const void *raw, size_t count, double *energy);
// Writes some zeros. Only more zeros may follow, until the stage is restored or reset.
void front_end_write_silence(struct front_end *front_end);

// The next segment, good until the next call, or NULL if it needs more samples. Its AFC offset is
// the frequency, counted from the stated offset, that the AFC moved to 0 Hz.
const struct segment_samples *front_end_next(struct front_end *front_end,
                                             float *afc_offset_bit_rates);
// Output sample n lies at input sample n times this: the filters' delay is taken out.
double front_end_step_samples(const struct front_end *front_end);
