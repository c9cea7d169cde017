// The stage that decides, for each segment, whether the demodulator is in lock.
#pragma once

#include "gpu/pcmfm/carrier_recovery.cuh"

struct lock_detector_stage {
    timed_output timed;
    struct running_sums link_sums;
    device_ring<struct lock_state> locks;

    void advance(const carrier_recovery_stage &from)
    {
        timed = from.timed;
        link_sums = from.running[LINK_SUMS];
    }

    void lay_out(arena &arena)
    {
        arena.take(locks, timed.capacity() + HISTORY_SEGMENTS);
    }

    void queue(launch_list &queue) const;
};
