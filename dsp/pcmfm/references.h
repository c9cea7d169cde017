// The model of the PCM/FM signal, and the reference waveforms that every correlation uses.
//
// PCM/FM (IRIG 106 Tier 0) is binary continuous-phase FM. With the time t in bits,
//
//     s(t) = A exp(j (2 pi f t + pi h sum_k a[k] q(t - k) + theta))
//
// where a[k] is +1 or -1, f is the carrier offset, h the modulation index, theta an unknown phase,
// and q the phase pulse of the premodulation filter, which rises from 0 to 1.
//
// The model cuts q to three bits. Apart from its starting phase, a bit's waveform then depends only
// on the bit and its two neighbours, so there are eight references. The starting phase advances by
// 2 pi f + pi h a[k] across bit k.
#pragma once

#include <stdalign.h>

#include "dsp/cpm/premod.h"
#include "dsp/pcmfm/params.h"

// A pattern is those three bits as a number: 4 * previous + 2 * own + next. The reference of
// pattern 7 - p is the conjugate of that of pattern p, so only four shapes are stored.
enum {
    PATTERNS = 8,
    SHAPES = PATTERNS / 2,
};

// Where each phasor lies in the arrays below.
enum {
    SHAPE_PHASORS = 0, // + shape * SAMPLES_PER_BIT + sample: the modulation
    CARRIER_PHASORS = SHAPES * SAMPLES_PER_BIT,          // + sample: the carrier within the bit
    ADVANCE_PHASORS = CARRIER_PHASORS + SAMPLES_PER_BIT, // + bit: the advance across a 0 or a 1
    USED_PHASORS = ADVANCE_PHASORS + 2,
    PHASORS = 48, // padded to whole vectors
};

// Every phasor's angle is linear in f and in h. These are the slopes, so references for any f and h
// cost one multiply-add and one sine for each phasor.
struct reference_phases {
    float cycles_per_carrier[PHASORS];
    float cycles_per_index[PHASORS];
};

// The phasors for one f and h.
struct references {
    alignas(16) float re[PHASORS];
    float im[PHASORS];
};

void reference_phases_design(struct reference_phases *phases, enum premod premod);
