// The frame synchroniser's correlator, which finds where the Hamming distance to the sync pattern
// is small enough. It is bit-sliced: each bit of a vector stands for one place in the stream, and
// the errors at all those places are counted at once, with a vector for each binary digit.
#pragma once

#include <stddef.h>
#include <string.h>

#include "dsp/base/lanes.h"
#include "dsp/pcm/kernels.h"

enum {
    VECTOR_WORDS = LANES > 1 ? LANES : 4, // any CPU has vectors of 4
    COUNT_DIGITS = 6,
};
_Static_assert(MAX_SYNC_BITS < 1 << COUNT_DIGITS, "every bit of a pattern can be wrong");

typedef uint32_t place_flags __attribute__((vector_size(VECTOR_WORDS * sizeof(uint32_t))));

struct sliding_words {
    place_flags bits, following;
};

// Compares every place with one bit of the pattern, and moves on to the next.
KERNEL_INLINE place_flags next_wrong(struct sliding_words *words, uint32_t expected)
{
    const place_flags wrong = words->bits ^ expected;
    words->bits = words->bits << 1 | words->following >> 31;
    words->following <<= 1;
    return wrong;
}

// Adds two error flags to each count: a full adder, and then a ripple carry.
KERNEL_INLINE void count_two(place_flags digits[COUNT_DIGITS], place_flags first,
                             place_flags second)
{
    place_flags carry = (first & second) | ((first ^ second) & digits[0]);
    digits[0] ^= first ^ second;
    UNROLLED
    for (int digit = 1; digit < COUNT_DIGITS; digit++) {
        digits[digit] ^= carry;
        carry &= ~digits[digit];
    }
}

// Compares each count with a constant, from the lowest digit up.
KERNEL_INLINE place_flags counts_at_least(const place_flags digits[COUNT_DIGITS], int least)
{
    place_flags reached = ~(place_flags){0};
    UNROLLED
    for (int digit = 0; digit < COUNT_DIGITS; digit++)
        reached = least >> digit & 1 ? reached & digits[digit] : reached | digits[digit];
    return reached;
}

static void correlate(const uint32_t *words, size_t count, const struct correlator_pattern *pattern,
                      uint32_t *places)
{
    for (size_t first = 0; first < count; first += VECTOR_WORDS) {
        struct sliding_words sliding;
        memcpy(&sliding.bits, words + first, sizeof sliding.bits);
        memcpy(&sliding.following, words + first + 1, sizeof sliding.following);

        place_flags errors[COUNT_DIGITS] = {{0}};
        int bit = 0;
        if (pattern->bits % 2 == 1)
            errors[0] = next_wrong(&sliding, pattern->expected[bit++]);
        for (; bit < pattern->bits; bit += 2) {
            const place_flags wrong = next_wrong(&sliding, pattern->expected[bit]);
            count_two(errors, wrong, next_wrong(&sliding, pattern->expected[bit + 1]));
        }
        // Nearly all bits wrong is the inverted pattern.
        const place_flags found = ~counts_at_least(errors, pattern->allowed_errors + 1) |
                                  counts_at_least(errors, pattern->bits - pattern->allowed_errors);
        memcpy(places + first, &found, sizeof found);
    }
}
