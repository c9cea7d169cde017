// One stream's recent bits, and how two such streams are compared. best_source.h has the method.
#pragma once

#include "dsp/diversity/alignment.h"
#include "dsp/diversity/best_source.h"
#include "dsp/diversity/correlator.h"

enum {
    // Two streams with error rates of 0.25 match clearly in this many.
    BIT_PROBE_BITS = 2048
};

// Bits are numbered from 0, and those that are not there read as zeros.
struct bit_line {
    bool is_unrated;
    int64_t capacity, written;
    float *llrs, *means; // a bit's mean is its t
};

// A zeroed line may be closed too.
bool bit_line_open(struct bit_line *line, double capacity_bits, bool is_unrated,
                   struct error *error);
void bit_line_close(struct bit_line *line);

// NULL writes zeros, of any number.
void bit_line_write(struct bit_line *line, const bit_sample *samples, int64_t count);
// From one of the line's two rings.
void bit_line_read(const struct bit_line *line, const float *ring, int64_t first, size_t count,
                   float *values);

// How two streams agree over some bits, each counted by w = |t t'|.
struct agreement {
    float weight, squares; // the sums of w and of w^2
    float disagreeing;     // the sum of w where their signs differ
    float allowed;         // what that may be at the right delay
};

// `sign` is -1 if one is inverted. The rate is of the disagreement that is expected besides the
// claimed.
struct agreement agreement_of(const float *means, const float *other_means, size_t count,
                              float sign, float unclaimed_rate);

static inline float agreement_claimed(struct agreement sums)
{
    return (sums.weight - sums.squares) / 2;
}

// A stream's bits, from its last break up to the one that is taken to lie at the same time as the
// other's.
struct searched_bits {
    const struct bit_line *line;
    int64_t first, end;
};

struct bit_match {
    struct delay_match delay;
    float unclaimed_rate; // of the disagreement; 0 if that is about what the streams claim
};

// As the `search` of struct alignment_method. The correlator's probe is BIT_PROBE_BITS.
struct bit_match bit_search(struct correlator_fft *correlator, struct searched_bits reference,
                            struct searched_bits other, int64_t reach_bits);
