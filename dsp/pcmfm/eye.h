// A few segments as the detector gets them, caught on request for an eye diagram. The receiver's
// thread fills it and one other thread looks, and neither ever waits for the other.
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

// Where a run's first point lies in its first bit. The others follow at SAMPLES_PER_BIT a bit.
#define EYE_FIRST_POINT_BITS ((0.5 + EYE_STEPS / 2.0) / SAMPLES_PER_BIT)

// The frequency, from the carrier. A long run of ones lies at h / 2.
struct eye_view {
    float bit_rates[EYE_SEGMENTS][EYE_POINTS];
};

struct eye;

// It wants nothing until it is first looked at. free() ends it.
struct eye *eye_create(struct error *error);

// For the receiver's thread. NULL wants nothing.
bool eye_wants_segment(const struct eye *eye);
void eye_take_segment(struct eye *eye, const struct segment_samples *samples,
                      struct signal_params signal);

// Shows what the last look asked for, and asks again. False if that has not come yet, or was asked
// for too long ago to be news.
bool eye_look(struct eye *eye, double now_s, struct eye_view *view);
