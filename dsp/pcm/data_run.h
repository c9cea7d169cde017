// Hard bits, up to a word at a time, with their place in the input and how sure they are.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "dsp/base/segment.h"

// A word's bits are its lowest, and the earliest is the highest of those.
enum {
    WORD_BITS = 32
};
_Static_assert((int)WORD_BITS == (int)SEGMENT_BITS,
               "the kernels on margins take a word for a cell");

static inline uint64_t lowest_bits(size_t count)
{
    return ((uint64_t)1 << count) - 1;
}

// Where some bits begin, and how the link was there.
struct time_tag {
    uint64_t first_bit;
    double first_sample;
    float ebn0; // as a ratio; 0 without lock
};

static inline bool time_tag_is_locked(struct time_tag time_tag)
{
    return time_tag.ebn0 > 0;
}

struct data_run {
    struct time_tag time_tag;
    double samples_per_bit;
    size_t count;  // 1 to WORD_BITS
    uint32_t line; // as received
    uint32_t data; // with the line code undone

    const float *soft; // of the line's bits
    float llr_scale;
    bool signal_present;
};

// The stamp of the bit that lies `offset_bits` after the run's first, or before it.
static inline struct time_tag data_run_time_tag_at(const struct data_run *run, int64_t offset_bits)
{
    return (struct time_tag){
        .first_bit = run->time_tag.first_bit + (uint64_t)offset_bits,
        .first_sample = run->time_tag.first_sample + (double)offset_bits * run->samples_per_bit,
        .ebn0 = run->time_tag.ebn0,
    };
}

// The margins as a kernel reads them: in `room`, if they have to be filled up with zeros.
static inline const float *whole_word_of_margins(const float *soft, size_t count,
                                                 float room[WORD_BITS])
{
    if (count == WORD_BITS)
        return soft;
    memset(room, 0, WORD_BITS * sizeof *room);
    return memcpy(room, soft, count * sizeof *room);
}

// Takes the first `count` bits off the run, and returns them.
static inline struct data_run data_run_split(struct data_run *run, size_t count)
{
    struct data_run head = *run;
    run->time_tag = data_run_time_tag_at(run, (int64_t)count);
    run->count -= count;
    run->line &= (uint32_t)lowest_bits(run->count);
    run->data &= (uint32_t)lowest_bits(run->count);
    run->soft += count;
    head.count = count;
    head.line >>= run->count;
    head.data >>= run->count;
    return head;
}

// Packs bits into bytes, the earliest on top. It starts zeroed.
struct bit_packer {
    uint64_t spare; // its lowest spare_bits bits are the start of a byte
    size_t spare_bits;
};

// Takes 1 to WORD_BITS bits, and returns how many bytes they complete. It always stores 4.
static inline size_t bit_packer_put(struct bit_packer *packer, uint32_t bits, size_t count,
                                    uint8_t bytes[4])
{
    const size_t held = packer->spare_bits + count;
    packer->spare = packer->spare << count | bits;
    packer->spare_bits = held % 8;
    const uint32_t earliest = htobe32((uint32_t)(packer->spare << (64 - held) >> WORD_BITS));
    memcpy(bytes, &earliest, sizeof earliest);
    return held / 8;
}

// Fills a byte that is begun with zeros, and returns how many bytes that completes.
static inline size_t bit_packer_finish(struct bit_packer *packer, uint8_t bytes[4])
{
    return packer->spare_bits > 0 ? bit_packer_put(packer, 0, 8 - packer->spare_bits, bytes) : 0;
}
