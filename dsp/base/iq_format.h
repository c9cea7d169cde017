// The sample formats that radios deliver: interleaved I and Q, little-endian.
#pragma once

#include <stddef.h>

#define INT16_FULL_SCALE 32768.0f
#define INT8_FULL_SCALE  128.0f
#define UINT8_ZERO       127.5f

// A float outside this range of sizes is read as 0. Its square could overflow, or become denormal
// and dozens of times slower.
#define LARGEST_SAMPLE  1e15f
#define SMALLEST_SAMPLE 1e-15f

enum iq_format {
    IQ_CI16,
    IQ_CF32,
    IQ_CI8,
    IQ_CU8,
};

enum {
    IQ_MAX_SAMPLE_BYTES = 8
};

static inline size_t iq_sample_bytes(enum iq_format format)
{
    return format == IQ_CF32 ? 8 : format == IQ_CI16 ? 4 : 2;
}

static inline float iq_full_scale(enum iq_format format)
{
    return format == IQ_CF32 ? 1 : format == IQ_CI16 ? INT16_FULL_SCALE : INT8_FULL_SCALE;
}
