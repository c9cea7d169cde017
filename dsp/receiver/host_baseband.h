// One antenna's stages on the host, which make raw samples into clean segments at 7 samples a bit:
// the front end, the interference canceller, and the equalizer if there is one.
#pragma once

#include "dsp/frontend/front_end.h"
#include "dsp/receiver/receiver_settings.h"

struct host_baseband {
    struct front_end *front_end; // the caller writes the samples to it
    struct canceller *canceller;
    struct equalizer *equalizer; // or NULL
    struct stage stages[3];      // those three, for what is done to all alike
    size_t stage_count;
};

// It starts zeroed. Close it even if this fails.
bool host_baseband_open(struct host_baseband *baseband, const struct stage_settings *settings,
                        enum simd_level simd, struct error *error);
void host_baseband_close(struct host_baseband *baseband);

// As front_end_next, at the end of all the stages.
const struct segment_samples *host_baseband_next(struct host_baseband *baseband,
                                                 float *afc_offset_bit_rates);

// These do what dsp/base/stage.h says, to every stage.
void host_baseband_save(struct host_baseband *baseband);
void host_baseband_restore(struct host_baseband *baseband);
void host_baseband_reset(struct host_baseband *baseband);

// All zeros without an equalizer.
struct equalizer_view host_baseband_view_equalizer(const struct host_baseband *baseband,
                                                   const struct input_rates *rates);
struct interference_view host_baseband_take_interference(struct host_baseband *baseband,
                                                         const struct input_rates *rates);
