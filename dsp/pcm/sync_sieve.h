// Narrows the search for a sync pattern, at many places at once.
//
// Cut into one part more than it may have errors, a pattern has a part that is wholly right; or
// wholly wrong, if it is inverted. The sieve lets through the places where that is so: every true
// one, and with the usual tolerances up to one in 30 of the others.
#pragma once

#include "dsp/pcm/bit_history.h"
#include "dsp/pcm/frame_format.h"

enum {
    SIEVE_WORDS = 4, // a vector on any CPU
    SIEVE_PLACES = SIEVE_WORDS * WORD_BITS,
};

// A bit for each place, in the order of a stream's bits.
typedef uint32_t sieve_words __attribute__((vector_size(SIEVE_PLACES / 8)));

struct sync_sieve {
    size_t parts, part_bits;
    sieve_words pattern[MAX_SYNC_BITS]; // each of its bits, at every place
};

void sync_sieve_init(struct sync_sieve *sieve, struct frame_format format, int allowed_errors);

// For the places from `first_bit` on. Those whose pattern would run past the history's end are
// meaningless.
sieve_words sync_sieve_run(const struct sync_sieve *sieve, const struct bit_history *history,
                           uint64_t first_bit);
