// The last two tests of lock, which need the detector's bits and so cannot be part of
// lock_detector_core.h. Bits are held back until both are settled. On random data that is at once.
//
// - A signal that begins with a run is a bare tone, which may be the upper or the lower one. The
//   first data gives the carrier, and with it the run's polarity and its lock.
// - A signal at a half or a fifth of the bit rate fits the model too, with each bit repeated. It
//   never has a lone bit, as in 010 or 101, and a sequential test on those takes its lock away.
#pragma once

#include "dsp/base/error.h"
#include "dsp/base/soft_bits.h"

enum {
    // A longer run at the start of a signal is passed on as it was decided, without lock.
    LOCK_CHECK_HELD_SEGMENTS = 1024
};

struct lock_check;

// Free it with free().
struct lock_check *lock_check_create(struct bit_sink next, struct error *error);

// Where the soft bits go in. Its eye is that of `next`.
struct bit_sink lock_check_sink(struct lock_check *check);

// For a pause or the end: passes on what is held.
void lock_check_flush(struct lock_check *check);

// Around a preview: remembers what is held and known, and goes back to that. What is held at the
// preview's end is first passed on, marked as ambiguous.
void lock_check_save(struct lock_check *check);
void lock_check_restore(struct lock_check *check);

// Drops what is held, and forgets the signal.
void lock_check_reset(struct lock_check *check);
