// Lowers the confidence of bits in a dropout that is too short to cost the lock.
//
// The LLR scale rests on the signal's strength over thousands of bits, so noise in the signal's
// place looks fairly reliable. But noise gives only about a fifth of the usual |LLR|, whereas a few
// bits of signal seldom fall to a half. Groups of bits below that are scaled down. The method is
// our own.
#pragma once

#include "dsp/base/soft_bits.h"

// Starts zeroed.
struct dropout_detector {
    // Exponentially weighted sums over groups of bits: of their mean |LLR| over Eb/N0, and of 1.
    float llr_per_ebn0, groups;
    float weighted[SEGMENT_BITS];
};

// May point `line_soft` at soft values of its own, which have the same signs and are valid until
// the next call.
void dropout_weight(struct dropout_detector *detector, struct soft_bits *bits);
