// Pairs a biphase signal's half bits into bits.
//
// Bit k is made of halves 2k and 2k + 1, or of 2k + 1 and 2k + 2. The right pairing never has two
// equal halves, and the wrong one has them wherever the data changes. A Viterbi search over the two
// follows the one with fewer and less sure ones. Changing over skips or repeats a half, so the
// count of bits stays half that of the halves, however the choice wanders in a fade. Bits are held
// until the two paths merge, since constant data fits both.
#pragma once

#include "dsp/base/soft_bits.h"
#include "dsp/pcm/data_run.h"

enum {
    // Constant data that begins a signal and is longer than these hold is paired by a guess.
    BIPHASE_HELD_HALVES = 1 << 16,
    BIPHASE_HELD_RUNS = BIPHASE_HELD_HALVES / WORD_BITS,
};

// Starts zeroed but for the sink, which gets runs of up to WORD_BITS, with the link's figures
// restated for whole bits.
struct biphase {
    struct bit_sink sink;
    float soft[BIPHASE_HELD_HALVES];          // by the half's number
    bool pairings[BIPHASE_HELD_HALVES / 2];   // by the bit's, up to `merged_bits`
    struct soft_bits runs[BIPHASE_HELD_RUNS]; // that the halves came in, by their own number
    float last_sureness[2];                   // of the newest two halves
    uint64_t halves, run_count, oldest_run;

    bool pairing;   // the one that last led by enough to merge the paths
    bool is_proven; // and the signal has not been lost since
    float lead;     // of the path that ends in that pairing, in log odds
    uint64_t judged_bits, merged_bits, delivered_bits;
};

// Takes 1 to WORD_BITS halves.
void biphase_take(struct biphase *biphase, const struct soft_bits *halves);

// Delivers every whole bit that is held. More halves may follow.
void biphase_flush(struct biphase *biphase);
