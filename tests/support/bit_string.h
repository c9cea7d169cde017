// Bits for the PCM stage's tests, a byte for each, and their delivery in runs of uneven length.
#pragma once

#include "dsp/pcm/line_code.h"

enum {
    BIT_STRING_BITS = 200000,
    BIT_STRING_SAMPLES_PER_BIT = 10,
};

struct bit_string {
    size_t count;
    uint8_t bits[BIT_STRING_BITS];
};

// An empty one, which the caller frees.
struct bit_string *bit_string_create(void);

void bit_string_add(struct bit_string *string, uint64_t value, size_t bits);
void bit_string_add_hex(struct bit_string *string, const char *digits);
void bit_string_add_random(struct bit_string *string, size_t bits, uint64_t *seed);

// Removes bits at a place, or with a negative count repeats them.
void bit_string_slip(struct bit_string *string, size_t at, int bits);
void bit_string_invert(struct bit_string *string, size_t first, size_t count);

// As a receiver in lock at 10 dB would, with soft values of 1 and LLRs of 10. The seed picks the
// runs' lengths.
void bit_string_decide(const struct bit_string *string, uint64_t seed, struct bit_sink sink);

// The same, through the line decoder.
void bit_string_decode(const struct bit_string *string, enum line_code code, uint64_t seed,
                       void (*take)(void *context, const struct soft_bits *data), void *context);
