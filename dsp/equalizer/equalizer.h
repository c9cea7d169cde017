// A blind equalizer for multipath, ahead of the demodulator. The signal is sent with a constant
// envelope, and multipath makes that vary. So the constant modulus algorithm (CMA) can find the
// channel's inverse without a training sequence, a carrier or a clock.
//
// Segments go in, and come out 1,000 to 3,100 bits later, since the taps are computed from the same
// samples that they then filter. Where they would not help, the segments come out unchanged.
// equalizer_core.h has the filter, cma_core.h finds its taps, assessment_core.h judges them,
// tracking_core.h carries them from one fit to the next, and adaptation_core.h decides what to fit.
#pragma once

#include "dsp/base/simd.h"
#include "dsp/base/stage.h"
#include "dsp/cpm/bit_counter.h"
#include "dsp/equalizer/equalizer_core.h"

struct equalizer;

struct equalizer *equalizer_create(const struct equalizer_settings *settings, enum simd_level simd,
                                   struct error *error);
struct stage equalizer_stage(struct equalizer *equalizer);

// equalizer_next must have returned NULL since the last write. The AFC offset is only carried along
// with its segment.
void equalizer_write(struct equalizer *equalizer, const struct segment_samples *segment,
                     float afc_offset_bit_rates);
// The next segment, good until the next call, or NULL if it needs more.
const struct segment_samples *equalizer_next(struct equalizer *equalizer,
                                             float *afc_offset_bit_rates);

// The equalizer's frequency response at one moment, as the status shows it.
struct equalizer_view {
    bool is_active;
    double first_hz, step_hz;         // of the bins, from the centre of the capture
    float power_gains[RESPONSE_BINS]; // if it is active
};

// `afc_offset_bit_rates` is what the front end had moved to 0 Hz, besides the stated offset.
struct equalizer_view equalizer_view_of(const struct correction *correction, int tap_spacing,
                                        float afc_offset_bit_rates,
                                        const struct input_rates *rates);
// As of the latest block.
struct equalizer_view equalizer_view(const struct equalizer *equalizer,
                                     const struct input_rates *rates);
