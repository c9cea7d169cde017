// Foretells from the detector's margins what share of some decoded bits is wrong.
#pragma once

#include "dsp/pcm/line_code.h"

struct error_forecast {
    struct code_rule rule;
    float last_chance; // that the latest bit is wrong
    double known_bits, unknown_bits;
    // The known bits' chances, summed apart for each place in a run, which vectorises.
    float line_errors[WORD_BITS];
    float lonely_errors[WORD_BITS]; // that just one of a bit and the one before is wrong
};

// 1 / (1 + exp(log_odds)), within 0.4 %, for log odds of 0 or more; but no less than 1e-14.
float error_chance(float log_odds);

void error_forecast_init(struct error_forecast *forecast, enum line_code code);
void error_forecast_take(struct error_forecast *forecast, const struct data_run *run);

// Bits that stand in for none received.
void error_forecast_take_unknown(struct error_forecast *forecast, size_t bits);

// The error rate, up to 0.5, of the bits taken since the last call. There must be some.
double error_forecast_collect(struct error_forecast *forecast);
