// Automatic frequency control (AFC), for a search range wider than the demodulator's. It holds the
// samples back until carrier acquisition has found the signal in them, and then mixes that to near
// 0 Hz. afc_core.h has the method.
#pragma once

#include "dsp/base/error.h"
#include "dsp/frontend/kernels.h"
#include "dsp/frontend/settings.h"

struct afc;

// `output` gets the settings for the stage that takes the AFC's output.
struct afc *afc_create(const struct front_end_settings *settings,
                       const struct frontend_kernels *kernels, struct front_end_settings *output,
                       struct error *error);
void afc_destroy(struct afc *afc);
// Sets the middle of the search range.
void afc_tune(struct afc *afc, double offset_cycles_per_sample);

// Works as downconverter_write does.
size_t afc_write(struct afc *afc, const void *raw, size_t count, double *energy);
// To be called after each write. Gives a chunk from some hundreds of bits before, good until the
// next write, or NULL.
const float complex *afc_read(struct afc *afc);

// The frequency that was moved to 0 Hz, in bit rates, at an output of the last few hundred bits.
float afc_offset_at(const struct afc *afc, uint64_t sample);

// As in dsp/base/stage.h.
void afc_save(struct afc *afc);
void afc_restore(struct afc *afc);
void afc_reset(struct afc *afc);
