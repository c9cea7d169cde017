// What the synchroniser tells the detector about each segment.
#pragma once

#include "dsp/base/segment.h"

// Where half a segment lies in a stream, in samples: bit k starts at whole + fraction + k * (7 +
// drift).
struct ring_position {
    int64_t whole;
    float fraction;
    float drift; // at most about 0.2
};

// The two unknowns of the waveform that are left once the bit clock is known.
struct signal_params {
    float carrier_cycles_per_bit;
    float mod_index;
};

enum {
    WINDOW_OF_TRELLIS = 0,
    MSD_MAX_WINDOW_BITS = 11,
    USUAL_WINDOW_BITS = 7,          // 9 would gain about 0.1 dB for several times the work
    LONGEST_WINDOW_FOR_TRELLIS = 3, // under phase noise, no longer window beats the trellis
};

// How a segment is to be decided.
struct detector_params {
    struct signal_params signal;
    int window_bits;   // MSD's N, which is odd; or WINDOW_OF_TRELLIS
    float memory_bits; // of the trellis's phase references, 1 or more; a neighbour's counts too
};
