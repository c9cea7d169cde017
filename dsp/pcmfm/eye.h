// The eye diagram: a few segments as the detector gets them, captured on request and passed through
// an FM discriminator. The receiver's thread fills it and one other thread reads it, and neither
// waits.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "dsp/base/error.h"
#include "dsp/pcmfm/params.h"

enum {
    EYE_SEGMENTS = 4,
    // A point is the mean frequency over so many steps from sample to sample. With fewer, noise
    // closes the eye; with more, the neighbouring bits do.
    EYE_STEPS = 4,
    EYE_POINTS = SEGMENT_SAMPLES - EYE_STEPS,
};

// Where a segment's first point lies in its first bit. The others follow at SAMPLES_PER_BIT a bit.
#define EYE_FIRST_POINT_BITS ((0.5 + EYE_STEPS / 2.0) / SAMPLES_PER_BIT)

// The frequency relative to the carrier. A long run of ones lies at h / 2.
struct eye_view {
    float bit_rates[EYE_SEGMENTS][EYE_POINTS];
};

struct eye;

// It captures nothing until the first eye_look. Free it with free().
struct eye *eye_create(struct error *error);

// For the receiver's thread. NULL wants nothing.
bool eye_wants_segment(const struct eye *eye);
void eye_take_segment(struct eye *eye, const struct segment_samples *samples,
                      struct signal_params signal);

// Gives the segments that the last call asked for, and asks for more. Returns false if they have
// not come yet, or are stale.
bool eye_look(struct eye *eye, double now_s, struct eye_view *view);
