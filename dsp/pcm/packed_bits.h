// Hard bits packed into words and bytes. A word that holds fewer than WORD_BITS has them in its
// lowest bits. In words and bytes alike, the earliest bit is the most significant.
#pragma once

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    WORD_BITS = 32,
    WORD_BYTES = WORD_BITS / 8,
};

// A mask of the lowest 0 to 63 bits.
static inline uint64_t lowest_bits(size_t count)
{
    return ((uint64_t)1 << count) - 1;
}

// Packs runs of any length into bytes. It starts zeroed.
struct bit_packer {
    uint64_t spare; // its lowest spare_bits bits are the start of a byte
    size_t spare_bits;
};

// Takes 1 to WORD_BITS bits, and returns how many bytes they complete. It always stores WORD_BYTES.
static inline size_t bit_packer_put(struct bit_packer *packer, uint32_t bits, size_t count,
                                    uint8_t bytes[WORD_BYTES])
{
    const size_t held = packer->spare_bits + count;
    packer->spare = packer->spare << count | bits;
    packer->spare_bits = held % 8;
    const uint32_t earliest = htobe32((uint32_t)(packer->spare << (64 - held) >> WORD_BITS));
    memcpy(bytes, &earliest, sizeof earliest);
    return held / 8;
}

// Pads an unfinished byte with zeros, and returns how many bytes that completes.
static inline size_t bit_packer_finish(struct bit_packer *packer, uint8_t bytes[WORD_BYTES])
{
    return packer->spare_bits > 0 ? bit_packer_put(packer, 0, 8 - packer->spare_bits, bytes) : 0;
}
