// The frame synchroniser's memory: the latest hard bits, which can be read again from any place,
// with their time tags.
#pragma once

#include "dsp/base/error.h"
#include "dsp/pcm/packed_bits.h"
#include "dsp/pcm/time_tag.h"

struct history_word {
    uint32_t bits; // the earliest in the top bit
    float ebn0;
    double first_sample;
};

struct bit_history {
    struct history_word *words; // a ring
    uint64_t word_mask;
    uint64_t end_bit;
    double samples_per_bit;
};

// It keeps at least `bits`. Close it even if this fails.
bool bit_history_open(struct bit_history *history, size_t bits, struct error *error);
void bit_history_close(struct bit_history *history);

// The run must begin at `end_bit`.
void bit_history_append(struct bit_history *history, const struct soft_bits *run);

static inline struct history_word *bit_history_word(const struct bit_history *history, uint64_t bit)
{
    return &history->words[bit / WORD_BITS & history->word_mask];
}

// Reads 1 to WORD_BITS + 1 bits. Any from `end_bit` on are meaningless.
static inline uint64_t bit_history_read(const struct bit_history *history, uint64_t first_bit,
                                        size_t count)
{
    const uint64_t both = (uint64_t)bit_history_word(history, first_bit)->bits << WORD_BITS |
                          bit_history_word(history, first_bit + WORD_BITS)->bits;
    return both << first_bit % WORD_BITS >> (64 - count);
}

struct time_tag bit_history_time_tag(const struct bit_history *history, uint64_t bit);
