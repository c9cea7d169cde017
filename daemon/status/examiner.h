// Gives the hints that need samples: on their format and level, and on why a channel has no lock.
#pragma once

#include "daemon/pipeline/status.h"
#include "daemon/status/hints.h"
#include "dsp/scan/survey.h"

// How long an excerpt should be: at most a quarter of a second, unless that is too few to survey.
size_t examiner_excerpt_samples(double sample_rate_hz);

// The channels whose signals are measured.
enum examiner_scope {
    EXAMINE_UNLOCKED_CHANNELS,
    EXAMINE_UNSTEADY_CHANNELS, // also those that were in lock for only part of their bits
};

struct examiner;

// The settings must outlive it.
struct examiner *examiner_create(const struct settings *settings, enum examiner_scope scope,
                                 struct error *error);
void examiner_destroy(struct examiner *analyser);

// Sets or clears the hints on format, silence and clipping, and each channel's. `status` tells
// which channels have found a carrier, and where. This takes some milliseconds.
void examine_excerpt(struct examiner *analyser, struct excerpt excerpt, const struct status *status,
                     struct hints *hints);
