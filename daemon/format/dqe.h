// Data quality encapsulation, as in IRIG 106 appendix 2-G: before each payload, its error rate.
#pragma once

#include "daemon/format/settings.h"
#include "dsp/pcm/error_probability.h"

enum {
    DQE_HEADER_BYTES = 6
};

struct dqe_state {
    struct error_probability forecast;
    struct bit_packer packer;
    struct time_tag time_tag;
    size_t payload_bits;
    uint8_t bytes[DQE_HEADER_BYTES + MAX_DQE_BITS / 8 + WORD_BITS / 8];
};

// The data quality metric (DQM) for an error rate.
uint16_t dqe_metric(double error_rate);
