#include "daemon/source/file/sample_type.h"

#include <string.h>

#include "dsp/base/numbers.h"

static const struct sample_type FORMATS[] = {
    [IQ_CI16] = {.kind = NUMBER_SIGNED, .part_bytes = 2},
    [IQ_CF32] = {.kind = NUMBER_FLOAT, .part_bytes = 4},
    [IQ_CI8] = {.kind = NUMBER_SIGNED, .part_bytes = 1},
    [IQ_CU8] = {.kind = NUMBER_CU8, .part_bytes = 1},
};

static const struct sample_type SIGMF_TYPES[] = {
    {.kind = NUMBER_FLOAT, .part_bytes = 8},    {.kind = NUMBER_FLOAT, .part_bytes = 4},
    {.kind = NUMBER_SIGNED, .part_bytes = 4},   {.kind = NUMBER_SIGNED, .part_bytes = 2},
    {.kind = NUMBER_SIGNED, .part_bytes = 1},   {.kind = NUMBER_UNSIGNED, .part_bytes = 4},
    {.kind = NUMBER_UNSIGNED, .part_bytes = 2}, {.kind = NUMBER_CU8, .part_bytes = 1},
};

struct sample_type sample_type_of_format(enum iq_format format)
{
    return FORMATS[format];
}

bool sample_type_is_format(struct sample_type type, enum iq_format *format)
{
    for (size_t index = 0; index < COUNT_OF(FORMATS) && !type.is_big_endian; index++) {
        if (FORMATS[index].kind == type.kind && FORMATS[index].part_bytes == type.part_bytes) {
            *format = (enum iq_format)index;
            return true;
        }
    }
    return false;
}

struct phrase sample_type_name(struct sample_type type)
{
    static const char letters[] = {
        [NUMBER_SIGNED] = 'i', [NUMBER_UNSIGNED] = 'u', [NUMBER_CU8] = 'u', [NUMBER_FLOAT] = 'f'};
    struct phrase name = {""};
    phrase_append(&name, "c%c%zu%s", letters[type.kind], 8 * type.part_bytes,
                  type.is_big_endian ? "_be" : "");
    return name;
}

bool sample_type_parse(const char *text, struct sample_type *type)
{
    const size_t letters = strcspn(text, "_");
    const char *order = text + letters;
    const bool is_big_endian = strcasecmp(order, "_be") == 0;
    if (*order && !is_big_endian && strcasecmp(order, "_le") != 0)
        return false;
    for (size_t index = 0; index < COUNT_OF(SIGMF_TYPES); index++) {
        const struct phrase name = sample_type_name(SIGMF_TYPES[index]);
        if (strlen(name.text) == letters && strncasecmp(text, name.text, letters) == 0) {
            *type = SIGMF_TYPES[index];
            type->is_big_endian = is_big_endian && type->part_bytes > 1;
            return true;
        }
    }
    return false;
}

static inline float part_value(enum number_kind kind, size_t bytes, uint64_t bits)
{
    if (kind == NUMBER_FLOAT)
        return (float)real_from_bits(bits, bytes);
    if (kind == NUMBER_CU8)
        return ((float)(uint32_t)bits - UINT8_ZERO) / INT8_FULL_SCALE;
    const uint64_t half = UINT64_C(1) << (8 * bytes - 1);
    if (bytes == sizeof bits)
        return (float)(int64_t)bits / (float)half;
    const uint32_t from_lowest = (uint32_t)(kind == NUMBER_SIGNED ? bits ^ half : bits);
    return (float)((int64_t)from_lowest - (int64_t)half) / (float)half;
}

// Inlined for each width, so that a number is fetched in one go and not byte by byte.
static inline __attribute__((always_inline)) void convert(struct sample_type type, size_t bytes,
                                                          const uint8_t *stored,
                                                          size_t stride_bytes, size_t count,
                                                          float *parts)
{
    for (size_t index = 0; index < 2 * count; index++) {
        const uint8_t *part = stored + index / 2 * stride_bytes + index % 2 * bytes;
        const uint64_t bits = type.is_big_endian ? unsigned_from_bytes(part, bytes, true)
                                                 : unsigned_from_bytes(part, bytes, false);
        parts[index] = part_value(type.kind, bytes, bits);
    }
}

void sample_type_convert(struct sample_type type, const uint8_t *stored, size_t stride_bytes,
                         size_t count, float *parts)
{
    if (type.part_bytes == 1)
        convert(type, 1, stored, stride_bytes, count, parts);
    else if (type.part_bytes == 2)
        convert(type, 2, stored, stride_bytes, count, parts);
    else if (type.part_bytes == 3)
        convert(type, 3, stored, stride_bytes, count, parts);
    else if (type.part_bytes == 4)
        convert(type, 4, stored, stride_bytes, count, parts);
    else
        convert(type, 8, stored, stride_bytes, count, parts);
    const float gain = (float)(UINT64_C(1) << type.headroom_bits);
    for (size_t index = 0; type.headroom_bits > 0 && index < 2 * count; index++)
        parts[index] *= gain;
}
