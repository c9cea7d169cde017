// Acquires, tracks and decides a wide FSK signal, a segment at a time, and says whether it has
// lock.
//
//     tone_search         finds the two tones
//     acquisition         the clock, the exact tones and the edges, and the tests for lock
//     sequence_detector   the soft bits, from the matched_filters, and Eb/N0
//     tracker             follows the signal, and carries the clock through runs and fades
//
// Acquisition looks at the 128 bits from the segment that is to be decided next, so a burst is
// known before its first bit is due. It runs whenever the signal has broken off or fits badly.
#pragma once

#include "dsp/cpm/bit_counter.h"
#include "dsp/fsk/acquisition.h"

enum {
    // The input must hold these around the next segment's start. They cover the tone search, which
    // may begin half a segment either side of it, and the detector's margin.
    FSK_BACK_BITS = 24,
    FSK_AHEAD_BITS = MOST_DECIDED_BITS + 24,
};

struct fsk_synchroniser;

// It reads `input`, at `bit_samples` samples a nominal bit. Reset it before use.
struct fsk_synchroniser *fsk_synchroniser_create(const struct held_samples *input,
                                                 size_t bit_samples, struct tone_limits limits,
                                                 enum simd_level simd, struct error *error);
// NULL is allowed.
void fsk_synchroniser_destroy(struct fsk_synchroniser *synchroniser);

// Where the next segment begins.
double fsk_synchroniser_next_sample(const struct fsk_synchroniser *synchroniser);
// Delivers that segment. Returns false if it lies beyond the samples received.
bool fsk_synchroniser_decide(struct fsk_synchroniser *synchroniser, struct bit_counter *counter);

void fsk_synchroniser_save(struct fsk_synchroniser *synchroniser);
void fsk_synchroniser_restore(struct fsk_synchroniser *synchroniser);
void fsk_synchroniser_reset(struct fsk_synchroniser *synchroniser);
