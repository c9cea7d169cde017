// The bit error probability and the DQM. error_probability.h describes the method.
#include "dsp/pcm/error_probability.h"

#include <math.h>

// The standard spreads likelihood ratios of 1 to 10^12 over 16 bits.
static const double DQM_PER_DECADE = 65536.0 / 12;

void error_probability_take(struct error_probability *estimate, const struct pcm_kernels *kernels,
                            const struct soft_bits *data, size_t first, size_t count)
{
    if (!data->link.locked) {
        estimate->unknown_bits += (double)count;
        return;
    }
    float padded[WORD_BITS];
    kernels->add_probabilities(pad_to_word(data->line_soft + first, count, padded), (int)count,
                               data->link.llr_scale, &estimate->sums);
    estimate->known_bits += (double)count;
}

// The probability that exactly one of two independent bits is wrong.
static double either(double first, double second)
{
    return first + second - 2 * first * second;
}

static double sum_of(const float probabilities[WORD_BITS])
{
    double sum = 0;
    for (size_t index = 0; index < WORD_BITS; index++)
        sum += (double)probabilities[index];
    return sum;
}

// A decoded bit is the XOR of 1, 2 or 3 of the line's, of which the last two are neighbours.
static double decoded_error_rate(const struct error_probability *estimate, struct code_rule rule)
{
    const double of_one = sum_of(estimate->sums.wrong) / estimate->known_bits;
    const double of_neighbours = rule.is_biphase
                                     ? either(of_one, of_one) // each is a pair of halves already
                                     : sum_of(estimate->sums.wrong_alone) / estimate->known_bits;
    if (rule.taps[1])
        return either(of_one, of_neighbours);
    return rule.taps[0] ? of_neighbours : of_one;
}

double error_probability_collect(struct error_probability *estimate, enum line_code code)
{
    const double known = estimate->known_bits, unknown = estimate->unknown_bits;
    const double errors =
        (known > 0 ? known * decoded_error_rate(estimate, code_rule_of(code)) : 0) + unknown / 2;
    *estimate =
        (struct error_probability){.sums.last_probability = estimate->sums.last_probability};
    return errors / (known + unknown);
}

uint16_t data_quality_metric(double probability)
{
    const double decades = log10((1 - probability) / probability);
    return (uint16_t)fmin(fmax(round(decades * DQM_PER_DECADE), 0), UINT16_MAX);
}
