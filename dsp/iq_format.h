// The sample formats that radios deliver: interleaved I and Q, little-endian.
#pragma once

#include <stddef.h>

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
