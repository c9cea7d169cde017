#include "dsp/pcm/error_forecast.h"

#include <string.h>

#include "dsp/numbers.h"

static const float SUREST_LOG_ODDS = 32;

// Unlike expf this vectorises: a whole power of 2 is a float's exponent, and the rest a parabola.
inline float error_chance(float log_odds)
{
    const float octaves = (float)M_LOG2E * smaller(log_odds, SUREST_LOG_ODDS);
    const int32_t whole = (int32_t)octaves, exponent = (whole + 127) << 23;
    const float rest = octaves - (float)whole;
    float power;
    memcpy(&power, &exponent, sizeof power);
    return 1 / (1 + power * (1 + rest * (0.6565f + 0.3435f * rest)));
}

void error_forecast_init(struct error_forecast *forecast, enum line_code code)
{
    *forecast = (struct error_forecast){.rule = code_rule_of(code)};
}

// The detector's mistakes come mostly in pairs of neighbours, which it then doubts alike. So the
// chance that just one of two neighbours is wrong is the difference of theirs, not the sum; and
// a term for unrelated mistakes, which makes it a half where both are mere guesses.
void error_forecast_take(struct error_forecast *forecast, const struct data_run *run)
{
    if (!stamp_is_locked(run->stamp)) {
        error_forecast_take_unknown(forecast, run->count);
        return;
    }
    const size_t count = run->count;
    float chances[1 + WORD_BITS];
    chances[0] = forecast->last_chance;
    for (size_t index = 0; index < count; index++)
        chances[1 + index] = error_chance(run->log_odds_per_margin * fabsf(run->margins[index]));
    for (size_t index = 0; index < count; index++) {
        const float before = chances[index], chance = chances[1 + index];
        forecast->line_errors[index] += chance;
        forecast->lonely_errors[index] +=
            fabsf(chance - before) + 2 * squared(smaller(chance, before));
    }
    forecast->last_chance = chances[count];
    forecast->known_bits += (double)count;
}

void error_forecast_take_unknown(struct error_forecast *forecast, size_t bits)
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
static double decoded_error_rate(const struct error_forecast *forecast)
{
    const double of_one = sum_of(forecast->line_errors) / forecast->known_bits;
    const double of_neighbours = forecast->rule.is_biphase
                                     ? either(of_one, of_one) // each is already such a pair
                                     : sum_of(forecast->lonely_errors) / forecast->known_bits;
    if (forecast->rule.taps[1])
        return either(of_one, of_neighbours);
    return forecast->rule.taps[0] ? of_neighbours : of_one;
}

double error_forecast_collect(struct error_forecast *forecast)
{
    const double known = forecast->known_bits, unknown = forecast->unknown_bits;
    const double errors = (known > 0 ? known * decoded_error_rate(forecast) : 0) + unknown / 2;
    *forecast =
        (struct error_forecast){.rule = forecast->rule, .last_chance = forecast->last_chance};
    return errors / (known + unknown);
}
