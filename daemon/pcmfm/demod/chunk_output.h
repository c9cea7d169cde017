// A receiver's decisions from its first bit on, kept until it is known whether they are wanted.
#pragma once

#include "dsp/receiver/receiver.h"

struct tape {
    size_t bit_capacity, run_capacity;
    float *soft; // of every bit, by its number
    struct soft_bits *runs;

    size_t bit_count, run_count;
    size_t bits_before_lock; // all of them, if there has been none
    bool has_overflowed;     // and so lacks its end
    size_t played_runs;
};

// Close it even if this fails.
bool tape_open(struct tape *tape, size_t bit_capacity, struct error *error);
void tape_close(struct tape *tape);

void tape_erase(struct tape *tape);
void tape_record(struct tape *tape, const struct soft_bits *decisions);

// Forgets what comes before the bit, so that playing starts there.
void tape_cut(struct tape *tape, size_t bit);

// The next run if it begins before that input sample, or NULL.
const struct soft_bits *tape_play(struct tape *tape, double before_sample);
