// Numbers a demodulator's bits and gives each its place in the input, so that neither a pause nor
// lost samples cause a bit slip.
//
// A flush at a pause decides some bits early. When the input resumes they are decided again, and
// the counter leaves the repeats out. Across a loss, it extrapolates the count at the last locked
// bit rate, and fills the hole with soft bits of 0.
#pragma once

#include "dsp/base/soft_bits.h"

// A longer loss is filled with only this much, so that a wrong sample count from the sender cannot
// flood the outputs. The figure is a convention, which docs/outputs.md states.
#define LONGEST_FILLED_LOSS_S 1.0

// How a demodulator's segments relate to the receiver's input.
struct input_rates {
    double sample_rate_hz;
    double bit_rate_hz;         // nominal
    double frequency_offset_hz; // nominal, from the centre of the capture
    double step_samples;        // input samples for each of the demodulator's
};

// Where timing recovery has placed a segment.
struct segment_timing {
    double first_sample; // where its first bit begins, in the demodulator's input
    float clock_error;   // the bit rate over the nominal one, less 1
};

// The samples since the start or the last loss, which the stages see as their whole input.
struct counted_run {
    uint64_t first_sample;
    double bits_before; // the count at that sample; its fraction places the run's first bit
    int64_t next_bit;
    bool has_segments;
};

// The newest bit boundary known, from which the count is carried across a loss.
struct bit_boundary {
    double bit, sample, samples_per_bit;
};

struct bit_counter {
    struct input_rates rates;
    struct bit_sink sink;
    uint64_t samples; // pushed or lost; the receiver adds those pushed

    struct counted_run run, saved_run;
    struct bit_boundary mark, saved_mark;
    int64_t delivered_bits, saved_delivered_bits;
    bool is_previewing; // the receiver sets it before a flush that is only a preview
};

void bit_counter_init(struct bit_counter *counter, struct input_rates rates, struct bit_sink sink);

static inline double bit_counter_rate_hz(const struct bit_counter *counter,
                                         struct segment_timing timing)
{
    return counter->rates.bit_rate_hz * (1 + (double)timing.clock_error);
}

// How many of a segment's bits have arrived: fewer than all only where the input ends.
int bit_counter_arrived_bits(const struct bit_counter *counter, struct segment_timing timing);

// Passes on the run's next segment. The caller has filled in `soft`, for the whole segment, and
// `link`; the counter fills in the rest.
void bit_counter_deliver(struct bit_counter *counter, struct segment_timing timing,
                         struct soft_bits *bits);

// Around a flush. The segments delivered in between come again afterwards. They are then left out,
// unless the flush was a preview.
void bit_counter_save(struct bit_counter *counter);
void bit_counter_restore(struct bit_counter *counter);

// After a flush: fills in for lost samples, and begins a new run after them.
void bit_counter_lose(struct bit_counter *counter, uint64_t samples);
// Likewise begins a new run, with the signal at another offset.
void bit_counter_retune(struct bit_counter *counter, double frequency_offset_hz);
