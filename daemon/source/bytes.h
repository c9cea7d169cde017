// Reads numbers out of the bytes of headers and messages, whatever their alignment and byte order.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *first;
    size_t count;
};

// An unsigned integer of up to 8 bytes.
static inline uint64_t unsigned_from_bytes(const uint8_t *bytes, size_t count, bool is_big_endian)
{
    uint64_t number = 0;
    for (size_t index = 0; index < count; index++)
        number |= (uint64_t)bytes[index] << 8 * (is_big_endian ? count - 1 - index : index);
    return number;
}

// The IEEE 754 number of 4 or 8 bytes that has these bits.
static inline double real_from_bits(uint64_t bits, size_t count)
{
    double wide;
    float narrow;
    memcpy(&wide, &bits, sizeof wide);
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    return count == sizeof wide ? wide : (double)narrow;
}

// Moves `from` past that many bytes, and is false if they are not there.
static inline bool bytes_take(struct bytes *from, uint64_t count, struct bytes *taken)
{
    if (count > from->count)
        return false;
    *taken = (struct bytes){from->first, count};
    *from = (struct bytes){from->first + count, from->count - count};
    return true;
}

// The same, for an unsigned integer.
static inline bool bytes_take_unsigned(struct bytes *from, size_t count, bool is_big_endian,
                                       uint64_t *number)
{
    struct bytes digits = {0};
    const bool is_there = bytes_take(from, count, &digits);
    *number = unsigned_from_bytes(digits.first, digits.count, is_big_endian);
    return is_there;
}
