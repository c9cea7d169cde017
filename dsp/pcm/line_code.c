// The line encoder and decoder. line_code.h has the rule that all the codes follow.
#include "dsp/pcm/line_code.h"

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

// For each bit of the line, the terms that the code XORs with the data there.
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

void line_decoder_take(void *context, const struct soft_bits *line)
{
    struct line_decoder *decoder = context;
    struct line_coder *coder = &decoder->coder;
    struct soft_bits data = *line;
    data.line = line;
    coder->line = coder->line << line->count | line->hard;
    data.hard = (uint32_t)((coder->line ^ feedback(&coder->rule, coder->line)) &
                           lowest_bits(line->count) & ~line->erased);

    float padded[WORD_BITS];
    decoder->kernels->decode_soft(pad_to_word(line->soft, line->count, padded), line->count,
                                  coder->rule.taps, coder->rule.inverts, &decoder->soft);
    data.soft = decoder->soft.data;
    bit_sink_take(&decoder->sink, &data);
}
