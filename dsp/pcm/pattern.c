// Linear-feedback shift registers for the PN patterns, stepped by a bit or by a word.
#include "dsp/pcm/pattern.h"

#include "dsp/base/random.h"

struct recurrence pattern_recurrence(enum pattern_kind kind)
{
    static const struct recurrence recurrences[] = {
        [PATTERN_PN9] = {9, 5},   [PATTERN_PN11] = {11, 9},  [PATTERN_PN15] = {15, 14},
        [PATTERN_PN20] = {20, 3}, [PATTERN_PN23] = {23, 18}, [PATTERN_PN31] = {31, 28},
    };
    return recurrences[kind];
}

// Let D be a delay of one bit, and f = D^length + D^tap. The new word is g / (1 + f), where g is
// what the old word feeds into it. Over GF(2), 1 / (1 + f) = (1 + f)(1 + f^2)(1 + f^4)..., and
// squaring f only doubles its two delays, so a few shifts give all 32 bits.
uint32_t recurrence_next_word(struct recurrence recurrence, uint32_t word)
{
    uint32_t next = word << (32 - recurrence.length) ^ word << (32 - recurrence.tap);
    for (int tap = recurrence.tap, length = recurrence.length; tap < 32; tap *= 2, length *= 2)
        next ^= next >> tap ^ (length < 32 ? next >> length : 0);
    return next;
}

struct pattern pattern_start(enum pattern_kind kind, uint64_t seed)
{
    // Scrambled, or neighbouring seeds would give the same bits, one place apart.
    const uint64_t state = kind == PATTERN_RANDOM ? random_at(seed) : UINT64_MAX;
    return (struct pattern){.kind = kind, .state = state};
}

// The state's lowest `length` bits are the next ones to be sent, the earliest on top.
static bool next_pseudo_noise(uint64_t *state, struct recurrence recurrence)
{
    const uint64_t earliest = *state >> (recurrence.length - 1) & 1;
    *state = *state << 1 | (earliest ^ (*state >> (recurrence.tap - 1) & 1));
    return earliest;
}

bool pattern_next(struct pattern *pattern)
{
    return pattern->kind == PATTERN_RANDOM
               ? random_at(pattern->state++) >> 63
               : next_pseudo_noise(&pattern->state, pattern_recurrence(pattern->kind));
}
