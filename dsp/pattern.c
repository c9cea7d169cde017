#include "dsp/pattern.h"

#include "dsp/random.h"

// x[n] = x[n - length] ^ x[n - tap]
static const struct recurrence {
    int length, tap;
} RECURRENCES[] = {
    [PATTERN_PN9] = {9, 5},   [PATTERN_PN11] = {11, 9},  [PATTERN_PN15] = {15, 14},
    [PATTERN_PN20] = {20, 3}, [PATTERN_PN23] = {23, 18}, [PATTERN_PN31] = {31, 28},
};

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
               : next_pseudo_noise(&pattern->state, RECURRENCES[pattern->kind]);
}
