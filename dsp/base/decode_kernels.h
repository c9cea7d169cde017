// Raw samples to floats, and their energy. Other folders' kernels inline these too.
#pragma once

#include <complex.h>
#include <string.h>

#include "dsp/base/iq_format.h"
#include "dsp/base/lanes.h"
#include "dsp/base/numbers.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "samples are read in the host's order");

static inline float sum_of_squares(const float *parts, size_t count)
{
    enum {
        CHAINS = 4,
        STEP = CHAINS * LANES
    }; // independent sums hide the adder's latency
    lanes sums[CHAINS] = {0};
    const size_t whole_steps = count - count % STEP;
    for (size_t at = 0; at < whole_steps; at += STEP) {
        UNROLLED
        for (size_t chain = 0; chain < CHAINS; chain++) {
            const lanes part = lanes_load(parts + at + chain * LANES);
            sums[chain] += part * part;
        }
    }
    float sum = lanes_sum(sums[0] + sums[1] + sums[2] + sums[3]);
    for (size_t at = whole_steps; at < count; at++)
        sum += squared(parts[at]);
    return sum;
}

static inline float decode(enum iq_format format, const void *raw, size_t count,
                           float complex *samples)
{
    const uint8_t *restrict bytes = raw;
    float *restrict parts = (float *)samples;
    const size_t part_count = 2 * count;
    switch (format) {
    case IQ_CI16:
        for (size_t i = 0; i < part_count; i++) {
            int16_t part;
            memcpy(&part, bytes + i * sizeof part, sizeof part);
            parts[i] = (float)part / INT16_FULL_SCALE;
        }
        break;
    case IQ_CF32:
        for (size_t i = 0; i < part_count; i++) {
            float part;
            memcpy(&part, bytes + i * sizeof part, sizeof part);
            parts[i] = fabsf(part) <= LARGEST_SAMPLE && fabsf(part) >= SMALLEST_SAMPLE ? part : 0;
        }
        break;
    case IQ_CI8:
        for (size_t i = 0; i < part_count; i++)
            parts[i] = (float)(int8_t)bytes[i] / INT8_FULL_SCALE;
        break;
    case IQ_CU8:
        for (size_t i = 0; i < part_count; i++)
            parts[i] = ((float)bytes[i] - UINT8_ZERO) / INT8_FULL_SCALE;
        break;
    }
    return sum_of_squares(parts, part_count);
}
