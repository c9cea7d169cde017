#include "dsp/pcm/line_code.h"

#include <float.h>

struct code_rule code_rule_of(enum line_code code)
{
    static const struct code_rule rules[] = {
        [CODE_NRZ_L] = {.taps = {0}},
        [CODE_NRZ_M] = {.taps = {1}},
        [CODE_NRZ_S] = {.taps = {1}, .inverts = true},
        [CODE_RNRZ_L] = {.taps = {14, 15}},
        [CODE_BIPHASE_L] = {.is_biphase = true},
        [CODE_BIPHASE_M] = {.taps = {1}, .is_biphase = true},
        [CODE_BIPHASE_S] = {.taps = {1}, .inverts = true, .is_biphase = true},
    };
    return rules[code];
}

struct line_coder line_coder_start(enum line_code code, bool inverts_data)
{
    struct line_coder coder = {.rule = code_rule_of(code)};
    coder.rule.inverts ^= inverts_data;
    return coder;
}

// For each bit of the line, what the code adds to the data there.
static uint64_t feedback(const struct code_rule *rule, uint64_t line)
{
    return (rule->taps[0] ? line >> rule->taps[0] : 0) ^
           (rule->taps[1] ? line >> rule->taps[1] : 0) ^ (rule->inverts ? UINT64_MAX : 0);
}

bool line_encode(struct line_coder *coder, bool data)
{
    coder->line <<= 1;
    coder->line |= (data ^ feedback(&coder->rule, coder->line)) & 1;
    return coder->line & 1;
}

// Which of the margins are above 0 once they are multiplied by `sign`.
static inline uint32_t bits_of_sign(const float *margins, size_t count, float sign)
{
#define FOUR_FROM(bit) 1u << (bit), 1u << ((bit)-1), 1u << ((bit)-2), 1u << ((bit)-3)
    static const uint32_t weights[WORD_BITS] = {FOUR_FROM(31), FOUR_FROM(27), FOUR_FROM(23),
                                                FOUR_FROM(19), FOUR_FROM(15), FOUR_FROM(11),
                                                FOUR_FROM(7),  FOUR_FROM(3)};
    // Choosing among constants vectorises; shifting by the index does not.
    uint32_t word = 0;
    if (count == WORD_BITS)
        for (size_t index = 0; index < WORD_BITS; index++)
            word |= weights[index] & -(uint32_t)(sign * margins[index] > 0);
    else
        for (size_t index = 0; index < count; index++)
            word = word << 1 | (sign * margins[index] > 0);
    return word;
}

static float ebn0_of(const struct link_estimate *link)
{
    if (!link->locked)
        return 0;
    const float ebn0 = (float)link->signal_energy / (float)link->noise_density;
    return ebn0 > 0 && ebn0 < FLT_MAX ? ebn0 : FLT_MIN; // 0 would say that there is no lock
}

struct data_run line_decode(struct line_coder *coder, const struct decisions *decisions)
{
    const size_t count = decisions->count;
    const uint32_t ones = bits_of_sign(decisions->margins, count, 1);
    const uint64_t known = decisions->link.locked
                               ? lowest_bits(count)
                               : ones | bits_of_sign(decisions->margins, count, -1);
    coder->line = coder->line << count | ones;
    return (struct data_run){
        .stamp = {decisions->first_bit, decisions->first_sample, ebn0_of(&decisions->link)},
        .samples_per_bit = decisions->samples_per_bit,
        .count = count,
        .line = ones,
        .data = (uint32_t)((coder->line ^ feedback(&coder->rule, coder->line)) & known),
        .margins = decisions->margins,
        .log_odds_per_margin = decisions->link.log_odds_per_margin,
        .hears_signal = decisions->link.hears_signal,
    };
}
