// The waveforms that one bit can have, in the form that the correlator uses.
#pragma once

#include <stdalign.h>

#include "dsp/cpm/premod.h"
#include "dsp/pcmfm/params.h"

// A bit's waveform depends on three bits, written as a pattern: 4 * previous + 2 * own + next.
// Pattern 7 - p is the conjugate of pattern p, so only the first four need phasors of their own.
enum {
    PATTERNS = 8,
    SHAPES = PATTERNS / 2,
};

// Where each phasor lies in the arrays below.
enum {
    SHAPE_PHASORS = 0, // + shape * SAMPLES_PER_BIT + sample: the modulation
    CARRIER_PHASORS = SHAPES * SAMPLES_PER_BIT, // + sample: the carrier's advance within the bit
    TURN_PHASORS = CARRIER_PHASORS + SAMPLES_PER_BIT, // + bit: the advance across a whole 0 or 1
    USED_PHASORS = TURN_PHASORS + 2,
    PHASORS = 48, // filled up to whole vectors
};

// Every phasor's angle is linear in the carrier and in the modulation index. These are the slopes.
struct reference_phases {
    float cycles_per_carrier[PHASORS];
    float cycles_per_index[PHASORS];
};

// The phasors for one tuning.
struct references {
    alignas(16) float re[PHASORS];
    float im[PHASORS];
};

void reference_phases_design(struct reference_phases *waveform, enum premod premod);
