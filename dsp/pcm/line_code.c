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

static float ebn0_of(const struct link_estimate *link)
{
    if (!link->locked)
        return 0;
    const float ebn0 = (float)link->signal_energy / (float)link->noise_density;
    return ebn0 > 0 && ebn0 < FLT_MAX ? ebn0 : FLT_MIN; // 0 would say that there is no lock
}

struct data_run line_decode(struct line_coder *coder, const struct pcm_kernels *kernels,
                            const struct soft_bits *decisions)
{
    const size_t count = decisions->count;
    float room[WORD_BITS];
    const struct margin_signs signs =
        kernels->signs(whole_word_of_margins(decisions->soft, count, room));
    const uint32_t ones = signs.positive >> (WORD_BITS - count);
    const uint64_t known =
        decisions->link.locked ? lowest_bits(count) : ones | signs.negative >> (WORD_BITS - count);
    coder->line = coder->line << count | ones;
    return (struct data_run){
        .time_tag = {decisions->first_bit, decisions->first_sample, ebn0_of(&decisions->link)},
        .samples_per_bit = decisions->samples_per_bit,
        .count = count,
        .line = ones,
        .data = (uint32_t)((coder->line ^ feedback(&coder->rule, coder->line)) & known),
        .soft = decisions->soft,
        .llr_scale = decisions->link.llr_scale,
        .signal_present = decisions->link.signal_present,
    };
}
