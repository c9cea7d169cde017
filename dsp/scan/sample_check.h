// Checks that raw samples look like a radio's: in the stated format, complex, and not clipped.
#pragma once

#include "dsp/scan/excerpt.h"

struct sample_check_result {
    enum iq_format likely_format; // the excerpt's own, unless another fits its bytes far better
    bool is_constant;
    bool is_real;         // I and Q are alike, or one is silent, as in a recording of audio
    double clipped_share; // of the samples; 0 unless they pile up at their extremes
};

struct sample_check_result sample_check(struct excerpt excerpt);

// Those with a NaN or an infinity. It is quick enough to be given every sample.
size_t count_non_finite(struct excerpt excerpt);
