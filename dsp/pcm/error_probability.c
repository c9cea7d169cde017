#include "dsp/pcm/error_probability.h"

void error_probability_init(struct error_probability *forecast, enum line_code code,
                            const struct pcm_kernels *kernels)
{
    *forecast = (struct error_probability){.kernels = kernels, .rule = code_rule_of(code)};
}

void error_probability_take(struct error_probability *forecast, const struct data_run *run)
{
    if (!time_tag_is_locked(run->time_tag)) {
        error_probability_take_unknown(forecast, run->count);
        return;
    }
    float room[WORD_BITS];
    forecast->kernels->add_chances(whole_word_of_margins(run->soft, run->count, room),
                                   (int)run->count, run->llr_scale, &forecast->sums);
    forecast->known_bits += (double)run->count;
}

void error_probability_take_unknown(struct error_probability *forecast, size_t bits)
{
    forecast->unknown_bits += (double)bits;
}

// The chance that just one of two unrelated things is wrong.
static double either(double first, double second)
{
    return first + second - 2 * first * second;
}

static double sum_of(const float chances[WORD_BITS])
{
    double sum = 0;
    for (size_t index = 0; index < WORD_BITS; index++)
        sum += (double)chances[index];
    return sum;
}

// A decoded bit is the sum of 1, 2 or 3 of the line's, of which the last two are neighbours.
static double decoded_error_rate(const struct error_probability *forecast)
{
    const double of_one = sum_of(forecast->sums.wrong) / forecast->known_bits;
    const double of_neighbours = forecast->rule.is_biphase
                                     ? either(of_one, of_one) // each is already such a pair
                                     : sum_of(forecast->sums.wrong_alone) / forecast->known_bits;
    if (forecast->rule.taps[1])
        return either(of_one, of_neighbours);
    return forecast->rule.taps[0] ? of_neighbours : of_one;
}

double error_probability_collect(struct error_probability *forecast)
{
    const double known = forecast->known_bits, unknown = forecast->unknown_bits;
    const double errors = (known > 0 ? known * decoded_error_rate(forecast) : 0) + unknown / 2;
    forecast->known_bits = forecast->unknown_bits = 0;
    forecast->sums = (struct chance_sums){.last_chance = forecast->sums.last_chance};
    return errors / (known + unknown);
}
