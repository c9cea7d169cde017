// Keeping a run of soft bits beyond the call that delivered it, and cutting it by its place in the
// input. That is what it takes to join two streams of the same bits.
#pragma once

#include <math.h>
#include <string.h>

#include "dsp/base/soft_bits.h"

struct stored_run {
    struct soft_bits bits;
    float soft[SEGMENT_BITS];
};

static inline void store_run(struct stored_run *run, const struct soft_bits *bits)
{
    run->bits = *bits;
    run->bits.soft = memcpy(run->soft, bits->soft, bits->count * sizeof *run->soft);
}

static inline double end_sample_of(const struct soft_bits *bits)
{
    return bits->first_sample + (double)bits->count * bits->samples_per_bit;
}

// How many of the bits have their middles before a sample.
static inline size_t bits_before_sample(const struct soft_bits *bits, double sample)
{
    const double count = (sample - bits->first_sample) / bits->samples_per_bit + 0.5;
    return (size_t)fmin(fmax(count, 0), (double)bits->count);
}

static inline void soft_bits_skip(struct soft_bits *bits, size_t count)
{
    bits->first_bit += count;
    bits->first_sample += (double)count * bits->samples_per_bit;
    bits->count -= count;
    bits->soft += count;
}
