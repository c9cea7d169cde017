// The line encoder and decoder. line_code.h has the rule that all the codes follow.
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

uint32_t line_decode(struct line_coder *coder, uint32_t line, size_t count)
{
    coder->line = coder->line << count | line;
    return (uint32_t)(coder->line ^ feedback(&coder->rule, coder->line));
}

// It is above 0 whenever a receiver is locked, because that is how a time tag shows lock. A source
// that makes no estimate leaves both Eb and N0 at 0.
static float ebn0_of(const struct link_estimate *link)
{
    if (!link->locked)
        return 0;
    const float ebn0 = (float)link->signal_energy / (float)link->noise_density;
    if (ebn0 > 0 && ebn0 < FLT_MAX)
        return ebn0;
    return link->signal_energy == 0 && link->noise_density == 0 ? 0 : FLT_MIN;
}

void line_decoder_take(void *context, const struct soft_bits *line)
{
    struct line_decoder *decoder = context;
    const struct code_rule *rule = &decoder->coder.rule;
    const size_t count = line->count;
    float padded[WORD_BITS];
    const struct soft_signs signs = decoder->kernels->signs(pad_to_word(line->soft, count, padded));
    const uint32_t ones = signs.positive >> (WORD_BITS - count);
    // In lock no samples are missing, and a soft value of 0 is only a tie.
    const uint32_t known =
        (line->link.locked ? UINT32_MAX : signs.positive | signs.negative) >> (WORD_BITS - count);

    // Every member is named here, because copying the struct or zeroing part of it first was
    // measured to cost the chain about a tenth of its speed.
    struct soft_bits data = {
        .first_bit = line->first_bit,
        .first_sample = line->first_sample,
        .samples_per_bit = line->samples_per_bit,
        .count = count,
        .soft = NULL,
        .link = line->link,
        .ebn0 = ebn0_of(&line->link),
        .hard = line_decode(&decoder->coder, ones, count) & known,
        .line_hard = ones,
        .line_soft = line->soft,
    };
    if (decoder->weights_dropouts)
        dropout_weight(&decoder->dropouts, &data);
    if (decoder->makes_soft_data) {
        decoder->kernels->decode_soft(pad_to_word(data.line_soft, data.count, padded), data.count,
                                      rule->taps, rule->inverts, &decoder->soft);
        data.soft = decoder->soft.data;
    }
    bit_sink_take(&decoder->sink, &data);
}
