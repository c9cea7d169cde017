// The SIMD kernels that work on soft bits and search for a sync pattern.
// dsp/base/simd.h says how a table is built and chosen.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "dsp/base/segment.h"
#include "dsp/base/simd.h"
#include "dsp/pcm/frame_format.h"

enum {
    MATCH_WORDS = WIDEST_LANES
};

#define SUREST_LLR 32.0f // a chance of 1e-14

// Chances that bits are wrong, summed apart for each place in a segment.
struct chance_sums {
    float wrong[SEGMENT_BITS];
    float wrong_alone[SEGMENT_BITS]; // just one of a bit and the one before
    float last_chance;
};

// A bit for each of a segment's margins, the first on top.
struct margin_signs {
    uint32_t positive, negative;
};

struct sought_pattern {
    uint32_t expected[MAX_SYNC_BITS]; // each of its bits, as a word of zeros or of ones
    int bits, allowed_errors;
};

struct pcm_kernels {
    // These three read a whole segment's margins.
    struct margin_signs (*signs)(const float *soft);
    // Rounds each to steps, from `fewest_steps` to 127 either way; but 0 stays 0.
    void (*soften)(const float *soft, float steps_per_unit, float fewest_steps, int8_t *steps);
    // Adds those of the first `count` bits, each right to 0.4 %.
    void (*add_chances)(const float *soft, int count, float llr_scale, struct chance_sums *sums);

    // Marks the bits of `count` words where the pattern begins, either way up. In each word the
    // earliest is on top. `places` has room for MATCH_WORDS, and `words` holds one more.
    void (*match)(const uint32_t *words, size_t count, const struct sought_pattern *pattern,
                  uint32_t *places);
};

extern const struct pcm_kernels pcm_kernels_plain, pcm_kernels_avx2, pcm_kernels_avx512;

static inline const struct pcm_kernels *pcm_kernels_for(enum simd_level level)
{
    return TABLE_FOR_LEVEL(level, pcm_kernels_plain, pcm_kernels_avx2, pcm_kernels_avx512);
}
