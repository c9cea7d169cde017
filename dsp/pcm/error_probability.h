// Foretells from the detector's margins what share of some decoded bits is wrong.
#pragma once

#include "dsp/kernels/kernels.h"
#include "dsp/pcm/line_code.h"

struct error_forecast {
    const struct kernels *kernels;
    struct code_rule rule;
    double known_bits, unknown_bits;
    struct chance_sums sums; // of the known bits
};

void error_forecast_init(struct error_forecast *forecast, enum line_code code,
                         const struct kernels *kernels);
void error_forecast_take(struct error_forecast *forecast, const struct data_run *run);

// Bits that stand in for none received.
void error_forecast_take_unknown(struct error_forecast *forecast, size_t bits);

// The error rate, up to 0.5, of the bits taken since the last call. There must be some.
double error_forecast_collect(struct error_forecast *forecast);
