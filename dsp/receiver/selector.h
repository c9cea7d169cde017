// Chooses between the soft bits of two receivers of one channel: the usual one, which always runs,
// and one for a wide index, which runs now and then. It makes one stream of them, with one count.
//
// The wide receiver looks far less ahead, so its bits come first and wait here. The usual one's
// bits then pick the source for their own stretch of the input, and so are never delayed. Without
// lock on either, the last choice stands, and its clock carries the count through a fade.
#pragma once

#include "dsp/receiver/stored_run.h"

enum {
    SELECTOR_RUNS = 2048, // of the wide receiver's bits
    // The usual receiver holds back fewer than this, so a drain brings the queue below it.
    SELECTOR_CROWDED_RUNS = 1536,
};

// All zeros but `next` is a cold start. A queued run is never changed, so a copy of this saves the
// selector for a preview.
struct selector {
    struct bit_sink next;
    bool uses_wide;
    bool has_used_wide; // so the usual receiver's count no longer holds
    uint64_t next_bit;
    double wide_end_sample; // how far the wide receiver has come
    size_t oldest, count;
    size_t released_bits;    // of the oldest run
    struct stored_run *runs; // a ring of SELECTOR_RUNS
};

void selector_take_usual(struct selector *selector, const struct soft_bits *bits);
// Its `first_sample` must count as the usual receiver's does.
void selector_take_wide(struct selector *selector, const struct soft_bits *bits);

// After both receivers have been flushed: empties the queue.
void selector_flush(struct selector *selector);
// Drops the waiting bits that reach beyond a sample, from which the wide receiver starts again.
void selector_drop_from(struct selector *selector, double sample);
// Passes bits on, with the next numbers.
void selector_pass(struct selector *selector, const struct soft_bits *bits);
