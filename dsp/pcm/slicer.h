// The slicer: makes the hard decisions, by the signs of the soft bits, and packs them into a word.
//
// It can also lower the confidence of bits in a dropout that is too short to cost the lock. The LLR
// scale rests on the signal's strength over thousands of bits, so noise in the signal's place looks
// fairly reliable. But noise gives only about a fifth of the usual |LLR|, whereas a few bits of
// signal seldom fall to a half. Groups of bits below that are scaled down. The method is our own.
#pragma once

#include "dsp/base/soft_bits.h"
#include "dsp/pcm/kernels.h"

// Starts zeroed but for the first two members.
struct slicer {
    const struct pcm_kernels *kernels;
    struct bit_sink sink;  // gets the bits with `hard`, `erased` and `ebn0` filled in
    bool weights_dropouts; // this costs time, and may be changed between any two runs

    // Exponentially weighted sums over groups of bits: of their mean |LLR| over Eb/N0, and of 1.
    float llr_per_ebn0, groups;
    float weighted[WORD_BITS];
};

// The `take` of a bit_sink whose context is a slicer.
void slicer_take(void *slicer, const struct soft_bits *bits);
