// One pass of carrier recovery on the CPU. carrier_recovery_core.h explains the method.
#pragma once

#include "dsp/pcmfm/kernels.h"

enum {
    PASS_RING_SEGMENTS = 16 // holds the look-ahead, and a neighbour at either end
};

_Static_assert(PASS_RING_SEGMENTS > LOOK_AHEAD_SEGMENTS + 2, "the ring is too short");

// All zeros is a cold start.
struct carrier_pass {
    struct running_sums sums;
    bool is_measured[PASS_RING_SEGMENTS];
    int64_t added_segments, refined_segments;
    bool drifts; // the carrier does, by the latest fit
};

// Starts to bring an entry into the cache. The ring is too long to stay there. Unless this
// is inlined at once, gcc takes it for a function without effect, and drops it.
KERNEL_INLINE void running_sums_fetch(const struct running_sums *running, int64_t index,
                                      int columns)
{
    const double *entry = RING_AT(running->before, index).of;
    for (int column = 0; column < columns; column += CACHE_LINE_BYTES / (int)sizeof *entry)
        __builtin_prefetch(entry + column);
    __builtin_prefetch(entry + columns - 1);
}

// Decides a segment's bits and strips them off, for the first pass. That may move a misfit's
// carrier. The phase steps are `kept` for the incidental FM canceller.
struct residual carrier_measure_first(struct correlator *correlator,
                                      struct timed_segments *segments, int64_t index,
                                      struct segment_steps *kept);

// The same for the last pass, with what the lock detector needs. eye_opening_of explains
// `greatest_index`.
struct residual carrier_measure_last(struct correlator *correlator,
                                     const struct timed_segment *segment, float greatest_index);

// Adds the next segment's residual, or NULL if that was skipped. Returns whether it could then
// refine the `signal` of the segment LOOK_AHEAD_SEGMENTS before.
bool carrier_pass_add(struct carrier_pass *pass, struct timed_segments *segments,
                      const struct residual *residual);
