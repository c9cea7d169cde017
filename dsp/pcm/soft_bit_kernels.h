// What a segment's margins say of its bits' values and quality. Most are plain loops of a fixed
// length, which the compiler vectorises for each instruction set.
#pragma once

#include <stddef.h>
#include <string.h>

#include "dsp/base/lanes.h"
#include "dsp/base/numbers.h"
#include "dsp/pcm/kernels.h"

static struct margin_signs signs(const float *soft)
{
    struct margin_signs found = {0};
    for (int bit = 0; bit < SEGMENT_BITS; bit += LANES) {
        const lanes margin = lanes_load(soft + bit);
        found.positive = found.positive << LANES | lanes_below(lanes_of(0), margin);
        found.negative = found.negative << LANES | lanes_below(margin, lanes_of(0));
    }
    return found;
}

static void soften(const float *restrict soft, float steps_per_unit, float fewest_steps,
                   int8_t *restrict steps)
{
    for (int bit = 0; bit < SEGMENT_BITS; bit++) {
        const float margin = soft[bit];
        const float size = clamp(steps_per_unit * fabsf(margin) + 0.5f, fewest_steps, INT8_MAX);
        steps[bit] = (int8_t)(margin == 0 ? 0 : copysignf(size, margin));
    }
}

// 1 / (1 + exp(llr)). A whole power of 2 is a float's exponent, and the rest a parabola.
static inline float chance_of_error(float llr)
{
    const float octaves = (float)M_LOG2E * llr;
    const int32_t whole = (int32_t)octaves, exponent = (whole + 127) << 23;
    const float rest = octaves - (float)whole;
    float power;
    memcpy(&power, &exponent, sizeof power);
    return 1 / (1 + power * (1 + rest * (0.6565f + 0.3435f * rest)));
}

// The detector's mistakes come mostly in pairs of neighbours, which it then doubts alike. So the
// chance that just one of two neighbours is wrong is the difference of theirs, not the sum; and
// a term for unrelated mistakes, which makes it a half where both are mere guesses.
static void add_chances(const float *restrict soft, int count, float llr_scale,
                        struct chance_sums *restrict sums)
{
    float llr[SEGMENT_BITS], chances[1 + SEGMENT_BITS];
    for (int bit = 0; bit < SEGMENT_BITS;
         bit++) // within the next loop, the limit would be a branch
        llr[bit] = smaller(llr_scale * fabsf(soft[bit]), SUREST_LLR);
    chances[0] = sums->last_chance;
    for (int bit = 0; bit < SEGMENT_BITS; bit++)
        chances[1 + bit] = chance_of_error(llr[bit]);
    for (int bit = 0; bit < SEGMENT_BITS; bit++) {
        const float before = chances[bit], chance = chances[1 + bit], counts = bit < count ? 1 : 0;
        sums->wrong[bit] += counts * chance;
        sums->wrong_alone[bit] +=
            counts * (fabsf(chance - before) + 2 * squared(smaller(chance, before)));
    }
    sums->last_chance = chances[count];
}
