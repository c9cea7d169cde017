// Pairs the half bits of a biphase (Manchester) signal into bits.
//
// Bit k is made of halves 2k and 2k + 1, or of 2k + 1 and 2k + 2. The right pairing never has two
// equal halves, and the wrong one has such a code violation wherever the data changes. A two-state
// Viterbi search, with metrics of our own, follows the pairing whose violations cost least.
//
// A change of pairing skips or repeats a half, so the count of bits stays half that of the halves
// even in a fade. Constant data fits both pairings, so bits are held until the two paths merge.
#pragma once

#include "dsp/base/soft_bits.h"
#include "dsp/pcm/packed_bits.h"

enum {
    // If a signal begins with more constant data than this, its pairing is a guess. The bound
    // limits memory and delay.
    BIPHASE_HELD_HALVES = 1 << 16,
    BIPHASE_HELD_RUNS = BIPHASE_HELD_HALVES / WORD_BITS,
};

// Starts zeroed but for the sink, which gets runs of up to WORD_BITS, with the link's figures
// restated for whole bits.
struct biphase {
    struct bit_sink sink;
    float soft[BIPHASE_HELD_HALVES];          // a ring, indexed by the half's number
    bool pairings[BIPHASE_HELD_HALVES / 2];   // by the bit's number, up to `merged_bits`
    struct soft_bits runs[BIPHASE_HELD_RUNS]; // the runs in which the halves came
    float last_reliability[2];                // of the newest two halves
    uint64_t halves, run_count, oldest_run;

    bool pairing;            // the one that last led by enough to merge the paths
    bool is_confirmed;       // and the signal has not been lost since
    float metric_difference; // by how much that pairing's path leads, as an LLR
    uint64_t scored_bits, merged_bits, delivered_bits;
};

// The `take` of a bit_sink whose context is a struct biphase.
void biphase_take(void *context, const struct soft_bits *halves);

// Delivers every whole bit that is held. More halves may follow.
void biphase_flush(struct biphase *biphase);
