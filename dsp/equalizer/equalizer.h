// Undoes echoes, blind and ahead of the synchroniser: segments go in, and come out some blocks
// later. Taps are fitted to the samples that they are then applied to. Where they would not help,
// the segments come out as they went in.
#pragma once

#include "dsp/equalizer/view.h"
#include "dsp/kernels/kernels.h"
#include "dsp/receiver/stage_settings.h"

struct equalizer;

struct equalizer *equalizer_create(const struct stage_settings *settings,
                                   const struct kernels *kernels, struct error *error);
void equalizer_destroy(struct equalizer *equalizer);
void equalizer_reset(struct equalizer *equalizer);

// These work as the synchroniser's do. A segment's steering only travels with it.
void equalizer_write(struct equalizer *equalizer, const struct segment_samples *segment,
                     float afc_offset_bit_rates);
const struct segment_samples *equalizer_next(struct equalizer *equalizer,
                                             float *afc_offset_bit_rates);
void equalizer_save(struct equalizer *equalizer);
void equalizer_restore(struct equalizer *equalizer);

// As of the latest block.
struct equalizer_view equalizer_view(const struct equalizer *equalizer,
                                     const struct receiver_settings *settings);
