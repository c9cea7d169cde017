// Finds out whether an emission is PCM/FM, and with which settings the receiver hears it best.
#pragma once

#include "dsp/scan/audition.h"
#include "dsp/scan/baseband.h"
#include "dsp/scan/survey.h"

struct identifier {
    // Of these, it needs the format, the swap, the sample rate and the instruction set.
    struct receiver_settings input;
    const struct kernels *kernels;
    struct baseband baseband;
    struct bit_list line;
};

// Whether all of such an excerpt is looked at, rather than its beginning.
bool identify_takes_whole(size_t samples, struct emission emission);

// If it is not PCM/FM, `best` has no bits in lock.
bool identify(struct identifier *identifier, struct excerpt excerpt, struct emission emission,
              struct audition *best, struct error *error);
