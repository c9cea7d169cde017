// How a capture stores each I and each Q, and the conversion to cf32 of the types that the receiver
// does not take as they are. A "part" is one I or one Q.
#pragma once

#include "daemon/base/text.h"
#include "daemon/source/bytes.h"
#include "dsp/base/iq_format.h"

enum number_kind {
    NUMBER_SIGNED,
    NUMBER_UNSIGNED, // zero is half of the range: 128 for a byte
    NUMBER_CU8,      // zero is 127.5, as an RTL-SDR has it
    NUMBER_FLOAT,
};

struct sample_type {
    enum number_kind kind;
    size_t part_bytes; // 1 to 4 or 8 for an integer, 4 or 8 for a float; 0 if it is not known
    bool is_big_endian;
    unsigned headroom_bits; // of a signed integer, above its full scale
};

struct sample_type sample_type_of_format(enum iq_format format);

// Whether samples in this type are in one of the formats as they stand, and in which.
bool sample_type_is_format(struct sample_type type, enum iq_format *format);

// In SigMF's words, such as ci16_be. Without a byte order, it is little-endian.
bool sample_type_parse(const char *text, struct sample_type *type);
struct phrase sample_type_name(struct sample_type type);

// Makes cf32 of `count` samples that begin `stride_bytes` apart.
void sample_type_convert(struct sample_type type, const uint8_t *stored, size_t stride_bytes,
                         size_t count, float *parts);
