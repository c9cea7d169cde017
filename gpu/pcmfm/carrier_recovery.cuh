// The stage that estimates each segment's carrier and modulation index finely, in two passes, and
// takes the sums from which lock and Eb/N0 are judged.
#pragma once

#include "gpu/pcmfm/incidental_fm.cuh"

enum sums_kind {
    FIRST_FINE_SUMS,
    LAST_FINE_SUMS,
    LINK_SUMS,
    SUMS_KINDS
};

struct carrier_recovery_stage {
    const struct sync_design *design;
    timed_output timed;
    device_ring<struct sums> segment_sums[SUMS_KINDS];
    struct running_sums running[SUMS_KINDS];
    incidental_fm_stage incidental;

    void advance(const timed_output &from)
    {
        incidental.timed = timed = from;
    }

    void lay_out(arena &arena)
    {
        const int64_t kept = timed.capacity() + SUM_PERIOD_SEGMENTS + HISTORY_SEGMENTS;
        for (int kind = 0; kind < SUMS_KINDS; kind++) {
            arena.take(segment_sums[kind], kept);
            arena.take(running[kind].before, kept);
        }
        incidental.first_pass = running[FIRST_FINE_SUMS];
        incidental.lay_out(arena);
    }

    void queue(launch_list &queue) const;
};
