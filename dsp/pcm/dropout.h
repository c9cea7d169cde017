// Takes back the confidence of bits in a dropout too short to cost the lock.
//
// Log odds rest on the signal's strength over some thousands of bits, so noise in its place looks
// fairly sure. But it gives margins of only about a fifth of the usual size, where a few bits of
// signal seldom fall to a half.
#pragma once

#include "dsp/pcm/data_run.h"

// Starts zeroed.
struct dropout_guard {
    // Sums that fade: of each group of bits' mean log odds over Eb/N0, and of the groups.
    float shares, groups;
    float soft[WORD_BITS];
};

// May point the run at margins of its own, which stand until the next call. Signs are kept.
void dropout_guard_take(struct dropout_guard *guard, struct data_run *run);
