// The kernels on a word of soft bits: their signs, their XOR, their 8-bit form and their error
// probabilities. Most are plain loops of a fixed length, which the compiler vectorises.
#pragma once

#include "dsp/base/lanes.h"
#include "dsp/base/numbers.h"
#include "dsp/pcm/kernels.h"

static struct soft_signs signs(const float *soft)
{
    struct soft_signs found = {0};
    for (int bit = 0; bit < WORD_BITS; bit += LANES) {
        const lanes values = lanes_load(soft + bit);
        found.positive = found.positive << LANES | lanes_below(lanes_of(0), values);
        found.negative = found.negative << LANES | lanes_below(values, lanes_of(0));
    }
    return found;
}

// The max-log XOR of two soft bits. It is positive, for a 1, where their signs differ.
static inline float max_log_xor(float a, float b)
{
    return copysignf(smaller(fabsf(a), fabsf(b)), -a) * copysignf(1, b);
}

static void decode_soft(const float *restrict soft, size_t count, const int taps[2], bool inverts,
                        struct soft_xor *restrict state)
{
    float *line = state->line + SOFT_HISTORY_BITS;
    for (int bit = 0; bit < WORD_BITS; bit++) {
        line[bit] = soft[bit];
        state->data[bit] = inverts ? -soft[bit] : soft[bit];
    }
    for (int tap = 0; tap < 2 && taps[tap] > 0; tap++) {
        const float *earlier = line - taps[tap];
        for (int bit = 0; bit < WORD_BITS; bit++)
            state->data[bit] = max_log_xor(state->data[bit], earlier[bit]);
    }
    float history[SOFT_HISTORY_BITS];
    memcpy(history, state->line + count, sizeof history);
    memcpy(state->line, history, sizeof history);
}

static void quantise(const float *restrict soft, float steps_per_unit, float fewest_steps,
                     int8_t *restrict steps)
{
    for (int bit = 0; bit < WORD_BITS; bit++) {
        const float value = soft[bit];
        const float size = clamp(steps_per_unit * fabsf(value) + 0.5f, fewest_steps, INT8_MAX);
        steps[bit] = (int8_t)(value == 0 ? 0 : copysignf(size, value));
    }
}

// 1 / (1 + exp(llr)), for llr >= 0. In exp(llr) = 2^whole * 2^rest, the first factor is a float's
// exponent. The second is a parabola that is exact at 0 and 1, and within 0.4 % between them.
static inline float probability_of_error(float llr)
{
    const float octaves = (float)M_LOG2E * llr;
    const int32_t whole = (int32_t)octaves, exponent = (whole + 127) << 23;
    const float rest = octaves - (float)whole;
    float power;
    memcpy(&power, &exponent, sizeof power);
    return 1 / (1 + power * (1 + rest * (0.6565f + 0.3435f * rest)));
}

// The detector's errors come mostly in pairs of neighbours, which then have the same |LLR|. So the
// probability that exactly one of two neighbours is wrong is taken as |p - q| + 2 min(p, q)^2. The
// second term stands for unrelated errors, and gives a half where both bits are guesses.
static void add_probabilities(const float *restrict soft, int count, float llr_scale,
                              struct probability_sums *restrict sums)
{
    float llr[WORD_BITS], probabilities[1 + WORD_BITS];
    // The limit has a loop of its own, because the compiler would make it a branch in the next.
    for (int bit = 0; bit < WORD_BITS; bit++)
        llr[bit] = smaller(llr_scale * fabsf(soft[bit]), LARGEST_LLR);
    probabilities[0] = sums->last_probability;
    for (int bit = 0; bit < WORD_BITS; bit++)
        probabilities[1 + bit] = probability_of_error(llr[bit]);
    for (int bit = 0; bit < WORD_BITS; bit++) {
        const float p = probabilities[1 + bit], q = probabilities[bit];
        const float counts = bit < count ? 1 : 0;
        sums->wrong[bit] += counts * p;
        sums->wrong_alone[bit] += counts * (fabsf(p - q) + 2 * squared(smaller(p, q)));
    }
    sums->last_probability = probabilities[count];
}
