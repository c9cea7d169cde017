// The segment: 32 bits of signal with one carrier and one modulation index. It is the unit of work
// everywhere after the resampler, and fills two AVX-512 vectors or one CUDA warp.
#pragma once

#include <stdint.h>

enum {
    SAMPLES_PER_BIT = 7,
    SEGMENT_BITS = 32,
    HALF_SEGMENT_BITS = SEGMENT_BITS / 2,
    SEGMENT_SAMPLES = SEGMENT_BITS * SAMPLES_PER_BIT,
};

// Indexed [sample within the bit][bit], so that consecutive bits lie in consecutive lanes.
struct segment_samples {
    float re[SAMPLES_PER_BIT][SEGMENT_BITS];
    float im[SAMPLES_PER_BIT][SEGMENT_BITS];
};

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
};

// How a segment is to be decided.
struct detector_params {
    struct signal_params signal;
    int window_bits;   // MSD's N, which is odd; or WINDOW_OF_TRELLIS
    float memory_bits; // of the trellis's phase references, 1 or more; a neighbour's counts too
};
