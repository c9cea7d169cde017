// Undoes echoes, blind and ahead of the synchroniser: segments go in, and come out some blocks
// later. Taps are fitted to the samples that they are then applied to. Where they would not help,
// the segments come out as they went in.
#pragma once

#include "dsp/base/simd.h"
#include "dsp/base/stage.h"
#include "dsp/cpm/bit_counter.h"
#include "dsp/equalizer/equalizer_core.h"

// What an equalizer is doing at one moment.

struct equalizer_view {
    bool is_active;
    double first_hz, step_hz;         // of the bins, from the centre of the capture
    float power_gains[RESPONSE_BINS]; // if it is active
};

// `afc_offset_bit_rates` is what the front end had moved to 0 Hz, besides the stated offset.
struct equalizer_view equalizer_view_of(const struct correction *correction,
                                        float afc_offset_bit_rates,
                                        const struct input_rates *rates);

struct equalizer;

struct equalizer *equalizer_create(const struct equalizer_settings *settings, enum simd_level simd,
                                   struct error *error);
struct stage equalizer_stage(struct equalizer *equalizer);

// These work as the synchroniser's do. A segment's steering only travels with it.
void equalizer_write(struct equalizer *equalizer, const struct segment_samples *segment,
                     float afc_offset_bit_rates);
const struct segment_samples *equalizer_next(struct equalizer *equalizer,
                                             float *afc_offset_bit_rates);

// As of the latest block.
struct equalizer_view equalizer_view(const struct equalizer *equalizer,
                                     const struct input_rates *rates);
