// The SIMD kernels that work on soft bits and search for a sync pattern.
// dsp/base/simd.h says how a table is built and chosen.
#pragma once

#include "dsp/base/segment.h"
#include "dsp/base/simd.h"
#include "dsp/pcm/frame_format.h"
#include "dsp/pcm/packed_bits.h"

_Static_assert((int)WORD_BITS == (int)SEGMENT_BITS, "a run of soft bits must fit a word");

enum {
    CORRELATOR_WORDS = WIDEST_LANES, // searched in one call
    SOFT_HISTORY_BITS = 16,          // a whole vector, and enough for the randomizer's 15
};

#define LARGEST_LLR 32.0f // an error probability of 1e-14, beyond what the DQM can show

// A bit for each of a word's soft values, the first on top. A value of 0 is in neither.
struct soft_signs {
    uint32_t positive, negative;
};

// The soft line decoder's memory and result. It starts zeroed.
struct soft_xor {
    float line[SOFT_HISTORY_BITS + WORD_BITS]; // the bits before the run, and then the run
    float data[WORD_BITS];
};

// Sums of error probabilities, one for each place in a word so that they vectorise.
struct probability_sums {
    float wrong[WORD_BITS];
    float wrong_alone[WORD_BITS]; // that exactly one of a bit and the one before is wrong
    float last_probability;
};

struct correlator_pattern {
    uint32_t expected[MAX_SYNC_BITS]; // each of its bits, as a word of zeros or of ones
    int bits, allowed_errors;
};

struct pcm_kernels {
    // These four read a whole word of soft values; see pad_to_word.
    struct soft_signs (*signs)(const float *soft);
    // Applies line_code.h's rule to the next `count` soft values.
    void (*decode_soft)(const float *soft, size_t count, const int taps[2], bool inverts,
                        struct soft_xor *state);
    // Rounds each to a magnitude of `fewest_steps` to 127 steps, with its sign. 0 stays 0.
    void (*quantise)(const float *soft, float steps_per_unit, float fewest_steps, int8_t *steps);
    // Adds the error probabilities of the first `count` bits, each correct to 0.4 %.
    void (*add_probabilities)(const float *soft, int count, float llr_scale,
                              struct probability_sums *sums);

    // Marks the bits of `count` words at which the pattern or its inverse begins. `places` has room
    // for CORRELATOR_WORDS, and `words` holds one more.
    void (*correlate)(const uint32_t *words, size_t count, const struct correlator_pattern *pattern,
                      uint32_t *places);
};

extern const struct pcm_kernels FOR_EACH_LEVEL(pcm_kernels);

static inline const struct pcm_kernels *pcm_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, pcm_kernels);
}

// Returns the soft values as a whole word. A shorter run is copied to `padded`, with zeros after.
static inline const float *pad_to_word(const float *soft, size_t count, float padded[WORD_BITS])
{
    if (count == WORD_BITS)
        return soft;
    memset(padded, 0, WORD_BITS * sizeof *padded);
    return memcpy(padded, soft, count * sizeof *padded);
}
