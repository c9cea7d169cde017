// Finds where a receiver that started cold can take over from an older one, without a slip and
// without knowing less. It follows the older one's decisions along the newer one's tape.
#pragma once

#include "daemon/pcmfm/demod/chunk_output.h"

enum {
    // The synchroniser's longest span is 16,384 bits. Beyond that, the newer one knows as much.
    SEAM_WARM_UP_BITS = 20000,
    // After this long without lock, even a strong signal's clock is too stale to keep the count.
    SEAM_FORGOTTEN_BITS = 300000,
};

// Starts zeroed but for the tape.
struct seam {
    const struct tape *tape;
    size_t run;          // on the tape, where the older one's latest run begins
    int64_t offset_bits; // from its count of bits to the tape's
    size_t agreed_bits;  // in lock, at that offset
    size_t next_bit;     // on the tape, which follows that run
};

// Takes the older one's next run, and says whether the tape can follow it from `next_bit` on.
// `unlocked_bits` is how long the older one has been without lock.
bool seam_is_safe(struct seam *seam, const struct soft_bits *older, uint64_t unlocked_bits);
