// Best-source selection, bit by bit: several receivers' streams of the same data are aligned by
// their content, and each bit's LLRs are added. That is the likeliest bit if the receivers err
// independently, and so beats the best of them. One stream alone passes unchanged.
//
// With t = tanh(LLR / 2), two streams at the right delay disagree on a bit with the probability
// (1 - |t t'|) / 2. Their t are cross-correlated to find the delay. One that then disagrees far
// more often than that has slipped, and is left out until its delay has been found again.
// Streams that are worse than they claim still match, if only one delay stands out.
#pragma once

#include "dsp/base/error.h"
#include "dsp/base/soft_bits.h"
#include "dsp/diversity/diversity.h"

// A sample of a stream: the bit's LLR in steps of 1 / LLR_STEPS, or 0 if nothing is known of it.
typedef int16_t bit_sample;

enum {
    LLR_STEPS = 1024,
    // What a bit gets whose stream says nothing of its quality: an error rate of 1 in 100.
    UNRATED_BIT = 4705,
};

struct best_source_settings {
    int inputs;
    double bit_rate_hz;
    bool is_unrated[MAX_INPUTS]; // its bits are all UNRATED_BIT, either way
    struct delay_limits limits;
    // Bit n lies at sample n, and its soft value is its LLR. It is 0 where no stream had the bit.
    struct bit_sink sink;
    // Where the next bit lies, every 1,024 bits. Its context is the sink's.
    void (*place)(void *context, struct input_place place);
};

struct diversity *best_source_create(const struct best_source_settings *settings,
                                     struct error *error);
