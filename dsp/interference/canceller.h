// The interference canceller, between the front end and the equalizer. Segments pass three steps:
//
//     blanker (blanker_core.h) -> notch (notch_core.h) -> blanker
//
// The first keeps pulses out of the notch's fits. The last runs only where a tone was removed, and
// takes the pulses that the tone had hidden, and what is left of its edges.
//
// The blanker delays the segments by 64 bits, and the notch by up to 1,024 more. On a clean link
// they come out unchanged. A bit is 7 samples here, which for wide FSK is a quarter of a true one
// or less.
#pragma once

#include "dsp/base/simd.h"
#include "dsp/base/stage.h"
#include "dsp/cpm/bit_counter.h"
#include "dsp/interference/notch_core.h"

struct canceller_settings {
    bool notches, blanks;
    double half_width_bit_rates; // of the channel filter
};

void notch_design_make(struct notch_design *design, const struct canceller_settings *settings);

struct canceller;

struct canceller *canceller_create(const struct canceller_settings *settings, enum simd_level simd,
                                   struct error *error);
struct stage canceller_stage(struct canceller *canceller);

// canceller_next must have returned NULL since the last write. The AFC offset is carried along with
// its segment.
void canceller_write(struct canceller *canceller, const struct segment_samples *segment,
                     float afc_offset_bit_rates);
// The next segment, good until the next call, or NULL if it needs more.
const struct segment_samples *canceller_next(struct canceller *canceller,
                                             float *afc_offset_bit_rates);

// What has been removed, at 7 samples a bit.
struct removal {
    double blanked_samples, notched_samples; // since the last view was taken
    struct block_lines latest;               // the last block's lines,
    unsigned removed_lines;                  // and a bit for each that was subtracted
};

struct removed_tone {
    double frequency_hz; // from the centre of the capture
    double level_dbfs;
};

// The same as the status shows it.
struct interference_view {
    double blanked_bits, notched_bits;
    size_t tone_count;
    struct removed_tone tones[MAX_LINES]; // the strongest first
};

// Sums the counts, and takes the later view's tones.
void interference_view_add(struct interference_view *total, const struct interference_view *later);

struct removal *canceller_removal(struct canceller *canceller);
// The removal's counts then start again.
struct interference_view interference_view_take(struct removal *removal,
                                                const struct input_rates *rates);
