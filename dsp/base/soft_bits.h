// Soft bits: what a demodulator delivers, and what the PCM stage takes.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "dsp/base/link_estimate.h"
#include "dsp/base/segment.h"

// Consecutive bits that share one estimate of the link.
struct soft_bits {
    uint64_t first_bit;  // counts from 0 and leaves no hole
    double first_sample; // the input sample where that bit begins
    double samples_per_bit;
    size_t count;      // 1 to SEGMENT_BITS
    const float *soft; // positive for a 1; exactly 0 for a bit that stands in for lost samples
    struct link_estimate link;
};

// A stage that takes soft bits. It is called on the thread that feeds the receiver.
struct bit_sink {
    void (*take)(void *context, const struct soft_bits *decisions);
    void *context;
    struct eye *eye; // or NULL
};
