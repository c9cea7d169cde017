// Estimates the bit error probability (BEP) of decoded data from the LLRs of the bits on the line,
// and expresses it as the data quality metric (DQM) of IRIG 106 appendix 2-G.
//
// A bit on the line is wrong with probability 1 / (1 + exp(|LLR|)). A line code makes each data bit
// of up to three of those, and the estimate allows for that.
#pragma once

#include "dsp/pcm/line_code.h"

// Starts zeroed.
struct error_probability {
    double known_bits;
    double unknown_bits; // half of these count as wrong; the caller adds any padding to them
    struct probability_sums sums; // of the known bits
};

// Takes `count` of the line decoder's bits, from the run's bit `first` on.
void error_probability_take(struct error_probability *estimate, const struct pcm_kernels *kernels,
                            const struct soft_bits *data, size_t first, size_t count);

// The mean probability, up to 0.5, of the bits taken since the last call. There must be some.
double error_probability_collect(struct error_probability *estimate, enum line_code code);

// DQM = log10((1 - p) / p) * 65536 / 12, limited to 16 bits.
uint16_t data_quality_metric(double probability);
