// The segment: 32 bits of signal at 7 samples a bit, with one carrier offset and one modulation
// index. It is the unit of work everywhere after the resampler, and fills two AVX-512 vectors or
// one CUDA warp.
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
