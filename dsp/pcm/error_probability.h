// Foretells from the detector's margins what share of some decoded bits is wrong.
#pragma once

#include "dsp/pcm/kernels.h"
#include "dsp/pcm/line_code.h"

struct error_probability {
    const struct pcm_kernels *kernels;
    struct code_rule rule;
    double known_bits, unknown_bits;
    struct chance_sums sums; // of the known bits
};

void error_probability_init(struct error_probability *forecast, enum line_code code,
                            const struct pcm_kernels *kernels);
void error_probability_take(struct error_probability *forecast, const struct data_run *run);

// Bits that stand in for none received.
void error_probability_take_unknown(struct error_probability *forecast, size_t bits);

// The error rate, up to 0.5, of the bits taken since the last call. There must be some.
double error_probability_collect(struct error_probability *forecast);
