// Stores the output of a receiver that started cold on a chunk, and finds where it can be spliced
// onto the output of an older receiver. At a safe splice, no bit is lost or doubled, and the newer
// receiver's estimates are as good as the older one's. The rule is our own.
#pragma once

#include "dsp/base/soft_bits.h"

enum {
    CHUNK_BITS = 1 << 20, // the overlap then adds 3 % to the work, and a chunk's output takes 8 MB
    // A helper runs this far past its chunk, so that a splice can usually be made between two
    // stored outputs. It covers the warm-up and the receiver's look-ahead, with some to spare.
    CHUNK_OVERLAP_BITS = 1 << 15,
    // The extra sixteenth is room for a symbol clock that is tracked up to 3 % fast.
    CHUNK_OUTPUT_BITS = (CHUNK_BITS + CHUNK_OVERLAP_BITS) / 16 * 17,
    // The selector of a wide signal cuts each segment once, and a preview may cut it twice more.
    MOST_RUNS_PER_SEGMENT = 4,
};

// A receiver's soft bits from its first on, kept until it is known whether they are wanted.
struct chunk_output {
    float soft[CHUNK_OUTPUT_BITS]; // of every bit, by its number
    struct soft_bits runs[MOST_RUNS_PER_SEGMENT * CHUNK_OUTPUT_BITS / SEGMENT_BITS];
    size_t bit_count, run_count;
    size_t bits_before_lock; // all of them, if it has never locked
    bool has_overflowed;     // and so lacks its end
    size_t next_run;
};

void chunk_output_clear(struct chunk_output *output);
void chunk_output_append(struct chunk_output *output, const struct soft_bits *bits);

// Whether it has a run that begins at or after that input sample.
bool chunk_output_reaches(const struct chunk_output *output, double sample);

// Discards what comes before the bit, so that reading starts there.
void chunk_output_skip_to(struct chunk_output *output, size_t bit);

// The next run if it begins before that input sample, or NULL.
const struct soft_bits *chunk_output_next(struct chunk_output *output, double before_sample);

enum {
    // The synchroniser averages over 16,384 bits at most, so after this many the newer receiver
    // knows as much as the older.
    SPLICE_WARM_UP_BITS = 20000,
    // After this long without lock, even a strong signal's clock is too stale to keep the count.
    SPLICE_FORGOTTEN_BITS = 300000,
    SLOWEST_LOCK_BITS = 4096, // a weak signal may be there this long before lock shows
    // Stored bits that lie further ahead of the older receiver have no bearing on a splice.
    SPLICE_LOOK_AHEAD_BITS = SLOWEST_LOCK_BITS / 4 * 5,
};

// Starts zeroed but for the newer receiver's output.
struct splice {
    const struct chunk_output *output;
    size_t run;          // of that output, in which the older receiver's latest run begins
    int64_t offset_bits; // from the older receiver's count of bits to the newer one's
    size_t agreed_bits;  // in lock, at that offset
    size_t next_bit;     // of that output, which follows the older receiver's latest run
};

// Takes the older receiver's next run, and says whether the stored output can follow it from
// `next_bit` on. `unlocked_bits` is how long the older receiver has been without lock.
bool splice_is_safe(struct splice *splice, const struct soft_bits *older, uint64_t unlocked_bits);
