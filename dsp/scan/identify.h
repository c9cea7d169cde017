// Finds out whether an emission is PCM/FM, and which settings receive it best.
#pragma once

#include "dsp/scan/baseband.h"
#include "dsp/scan/keying.h"
#include "dsp/scan/trial_demodulation.h"

struct identifier {
    // Of these, it needs the format, the swap, the sample rate and the instruction set.
    struct receiver_settings input;
    const struct frontend_kernels *kernels;
    struct keying_meter *keying_meter;
    struct baseband baseband;
    struct bit_list line, paired;
};

// One emission of a survey, with all that the survey found.
struct candidate {
    struct excerpt excerpt;
    struct emission emission;
    const struct emission *neighbours;
    size_t neighbour_count;
};

enum identity_outcome {
    IDENTITY_NO_LOCK,
    IDENTITY_UNPROVEN, // the receiver locks, but other rates may fit as well
    IDENTITY_OTHER_MODULATION,
    IDENTITY_PCM_FM,
};

struct identity {
    enum identity_outcome outcome;
    struct audition audition;
    struct keying keying; // as it was measured without the receiver
};

// Whether all of such an excerpt is looked at, rather than its beginning.
bool identify_takes_whole(size_t samples, struct emission emission);

bool identify(struct identifier *identifier, const struct candidate *candidate,
              struct identity *identity, struct error *error);
