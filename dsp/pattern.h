// Data for test signals: the standard pseudo-noise sequences, and random bits from a seed.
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

struct pattern {
    enum pattern_kind kind;
    uint64_t state;
};

// PNn begins with its run of n ones, is not inverted, and takes no notice of the seed.
struct pattern pattern_start(enum pattern_kind kind, uint64_t seed);
bool pattern_next(struct pattern *pattern);
