// Finds the carrier, the bit clock and the modulation index, and cuts the signal into segments for
// the detector. Each estimate is made from the samples that it is then applied to, some thousands
// of bits late, so no bit is spent on pulling in a loop.
#pragma once

#include "dsp/cpm/waveform.h"
#include "dsp/pcmfm/segment_report.h"

struct synchroniser;

struct synchroniser *synchroniser_create(const struct waveform_settings *settings,
                                         enum simd_level simd, struct error *error);
void synchroniser_destroy(struct synchroniser *synchroniser);
void synchroniser_reset(struct synchroniser *synchroniser);

// Takes a segment at the nominal 7 samples a bit, and the frequency that was moved to 0 Hz to make
// it. synchroniser_next must have returned NULL since the last one.
void synchroniser_write(struct synchroniser *synchroniser, const struct segment_samples *segment,
                        float afc_offset_bit_rates);

// The next segment that is ready for the detector, good until the next call; or NULL if it needs
// more input.
const struct segment_samples *synchroniser_next(struct synchroniser *synchroniser,
                                                struct segment_report *report);

// Remembers the state, and goes back to it.
void synchroniser_save(struct synchroniser *synchroniser);
void synchroniser_restore(struct synchroniser *synchroniser);
