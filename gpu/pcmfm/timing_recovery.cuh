// The stage that fits the bit clock's phase and rate to the timing estimates.
#pragma once

#include "gpu/pcmfm/timing_estimator.cuh"

#include "dsp/pcmfm/clock_wander_core.h"

// What can be said of the longest window at a hop, before the flywheel's state there is known.
struct flywheel_candidate {
    struct spectral_peak peak; // the likeliest
    struct timing_fit best;    // there
    struct timing_slope slope;
    bool has_runs, may_hold_a_clock;
    bool is_present;     // the newest estimates confirm that fit
    bool may_be_present; // they are strong enough to confirm any
};

struct timing_recovery_stage {
    device_ring<struct timing_estimate> estimates;
    device_ring<flywheel_candidate> candidates; // for each of the flywheel's hops
    device_ring<struct flywheel> flywheels;     // likewise
    device_ring<struct wander_fit> wanders;     // for each batch
    device_ring<struct bit_timing> timings;     // the result, for each estimate
    range hops, fitted;                         // the second in estimates

    void advance(const timing_estimator_stage &from)
    {
        estimates = from.estimates;
        fitted = from.segments.times(SEGMENT_BITS / ESTIMATE_BITS)
                     .lagging(TIMING_AHEAD_ESTIMATES)
                     .in_groups_of(TIMING_BATCH_ESTIMATES)
                     .times(TIMING_BATCH_ESTIMATES);
        hops = {blocks_for(fitted.first, FLYWHEEL_HOP_ESTIMATES),
                blocks_for(fitted.end, FLYWHEEL_HOP_ESTIMATES)};
    }

    void lay_out(arena &arena)
    {
        const int64_t kept = fitted.count() + TIMING_LOOK_BACK;
        arena.take(candidates, kept / FLYWHEEL_HOP_ESTIMATES);
        arena.take(flywheels, kept / FLYWHEEL_HOP_ESTIMATES);
        arena.take(wanders, kept / TIMING_BATCH_ESTIMATES);
        arena.take(timings, kept);
    }

    void queue(launch_list &queue) const;
};
