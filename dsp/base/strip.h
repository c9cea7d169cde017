// The layouts in which a kernel reads a segment together with its neighbours.
#pragma once

#include <stddef.h>

#include "dsp/base/segment.h"

enum {
    STRIP_BITS = 3 * SEGMENT_BITS, // a segment between its two neighbours
    SAMPLE_RING_BITS = 128 * SEGMENT_BITS,
    SAMPLE_RING_ROW = SAMPLE_RING_BITS + SEGMENT_BITS,
};

struct sample_strip {
    float re[SAMPLES_PER_BIT][STRIP_BITS];
    float im[SAMPLES_PER_BIT][STRIP_BITS];
};

enum strip_place {
    STRIP_MIDDLE = SEGMENT_BITS,
    STRIP_NEWEST = 2 * SEGMENT_BITS,
};

// A strip moves on by a segment without a copy: it slides SEGMENT_BITS floats along a longer array.
// Each row's newest place is then what had been the next row's oldest.
static inline void *strip_slid(float *track, size_t segments)
{
    return track + segments * SEGMENT_BITS;
}

// Where a sample lies in a strip's rows, counted from the first sample of a bit in its middle.
static inline __attribute__((always_inline)) int strip_offset(int sample)
{
    const int from_start = STRIP_MIDDLE * SAMPLES_PER_BIT + sample;
    return from_start % SAMPLES_PER_BIT * STRIP_BITS + from_start / SAMPLES_PER_BIT;
}

// The first segment is repeated after the last, so that a vector can be read from anywhere.
struct sample_ring {
    float re[SAMPLES_PER_BIT][SAMPLE_RING_ROW];
    float im[SAMPLES_PER_BIT][SAMPLE_RING_ROW];
};
