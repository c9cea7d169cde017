// Pairs a biphase signal's half bits into bits.
//
// Bit k is made of halves 2k and 2k + 1, or of 2k + 1 and 2k + 2. The right pairing never has two
// equal halves, and the wrong one has them wherever the data changes. A Viterbi search over the two
// follows the one with fewer and less sure ones. Changing over skips or repeats a half, so the
// count of bits stays half that of the halves, however the choice wanders in a fade.
#pragma once

#include "dsp/pcm/data_run.h"
#include "dsp/receiver.h"

enum {
    BIPHASE_HELD_HALVES = 256 // a power of two above the look-ahead and one run
};

// Starts zeroed but for the sink, which gets runs of up to WORD_BITS, with the link's figures
// restated for whole bits.
struct biphase {
    struct decision_sink sink;
    float margins[BIPHASE_HELD_HALVES], sureness[BIPHASE_HELD_HALVES]; // by the half's number
    struct decisions runs[BIPHASE_HELD_HALVES]; // that those came in, by their own number
    uint64_t halves, run_count, oldest_run;

    // Of the best path that ends in each pairing. A path has a bit for each pairing, newest lowest.
    float costs[2];
    uint64_t paths[2];
    uint64_t judged_bits, delivered_bits;
};

// Takes 1 to WORD_BITS halves.
void biphase_take(struct biphase *biphase, const struct decisions *halves);

// Delivers every whole bit that is held. More halves may follow.
void biphase_flush(struct biphase *biphase);
