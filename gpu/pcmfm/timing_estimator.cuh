// The stage that makes a feedforward estimate of the bit timing for every half segment.
#pragma once

#include "gpu/pcmfm/carrier_search.cuh"

#include "dsp/pcmfm/timing_recovery_core.h"

// What the rings of estimates and of fits hold besides a job's own.
constexpr int64_t TIMING_LOOK_BACK = 2 * HISTORY_SEGMENTS + FLYWHEEL_WINDOW_ESTIMATES;

struct timing_estimator_stage {
    const struct sync_design *design;
    filtered_history history;
    device_ring<struct timing_estimate> estimates;
    range segments;

    void advance(const carrier_search_stage &from)
    {
        design = from.design;
        history = from.history;
        segments = from.decided.times(SEARCH_GROUP_SEGMENTS);
    }

    void lay_out(arena &arena)
    {
        arena.take(estimates, 2 * segments.count() + TIMING_LOOK_BACK);
    }

    void queue(launch_list &queue) const;
};
