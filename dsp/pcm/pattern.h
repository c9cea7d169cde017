// Test patterns: pseudo-noise (PN) sequences of maximal length, from the shift-register polynomials
// of ITU-T O.150, and random bits from a seed.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum pattern_kind {
    PATTERN_RANDOM,
    PATTERN_PN9,
    PATTERN_PN11,
    PATTERN_PN15,
    PATTERN_PN20,
    PATTERN_PN23,
    PATTERN_PN31,
};

// x[n] = x[n - length] ^ x[n - tap]
struct recurrence {
    int length, tap;
};

// For any kind but random.
struct recurrence pattern_recurrence(enum pattern_kind kind);

// The 32 bits that follow those in `word`. In both, the earliest is on top.
uint32_t recurrence_next_word(struct recurrence recurrence, uint32_t word);

struct pattern {
    enum pattern_kind kind;
    uint64_t state;
};

// PNn begins with its run of n ones, is not inverted, and ignores the seed.
struct pattern pattern_start(enum pattern_kind kind, uint64_t seed);
bool pattern_next(struct pattern *pattern);
