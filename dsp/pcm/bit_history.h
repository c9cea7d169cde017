// The frame synchroniser's memory: the latest hard bits, which can be read again from any place,
// with their time tags.
#pragma once

#include "dsp/base/memory.h"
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
static inline bool bit_history_open(struct bit_history *history, size_t bits, struct error *error)
{
    size_t words = 1;
    while (words < bits / WORD_BITS + 2) // either end may lie within a word
        words *= 2;
    *history = (struct bit_history){.word_mask = words - 1};
    history->words = allocate_aligned(words * sizeof *history->words, error);
    return history->words != NULL;
}

static inline void bit_history_close(struct bit_history *history)
{
    free(history->words);
}

static inline struct history_word *bit_history_word(const struct bit_history *history, uint64_t bit)
{
    return &history->words[bit / WORD_BITS & history->word_mask];
}

// The run must begin at `end_bit`. A word takes its time tag from the last run that it holds. If
// time jumps within the word, that is right for the bits after the jump, and those before it only
// stand in for lost samples.
static inline void bit_history_append(struct bit_history *history, const struct soft_bits *run)
{
    const size_t used = history->end_bit % WORD_BITS;
    const uint64_t both = (uint64_t)run->hard << (64 - run->count) >> used;
    const double first_sample = run->first_sample - (double)used * run->samples_per_bit;

    struct history_word *word = bit_history_word(history, history->end_bit);
    *word = (struct history_word){(used > 0 ? word->bits : 0) | (uint32_t)(both >> WORD_BITS),
                                  run->ebn0, first_sample};
    if (used + run->count > WORD_BITS)
        *bit_history_word(history, history->end_bit + WORD_BITS) = (struct history_word){
            (uint32_t)both, run->ebn0, first_sample + WORD_BITS * run->samples_per_bit};
    history->end_bit += run->count;
    history->samples_per_bit = run->samples_per_bit;
}

// Reads 1 to WORD_BITS + 1 bits. Any from `end_bit` on are meaningless.
static inline uint64_t bit_history_read(const struct bit_history *history, uint64_t first_bit,
                                        size_t count)
{
    const uint64_t both = (uint64_t)bit_history_word(history, first_bit)->bits << WORD_BITS |
                          bit_history_word(history, first_bit + WORD_BITS)->bits;
    return both << first_bit % WORD_BITS >> (64 - count);
}

static inline struct time_tag bit_history_time_tag(const struct bit_history *history, uint64_t bit)
{
    const struct history_word *word = bit_history_word(history, bit);
    return (struct time_tag){
        .first_bit = bit,
        .first_sample = word->first_sample + (double)(bit % WORD_BITS) * history->samples_per_bit,
        .ebn0 = word->ebn0,
    };
}
