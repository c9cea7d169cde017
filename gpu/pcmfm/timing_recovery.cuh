// The stage that fits the bit clock's phase and rate to the timing estimates.
#pragma once

#include "gpu/pcmfm/timing_estimator.cuh"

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
    device_ring<struct bit_timing> timings;     // the result, for each estimate
    range hops, fitted;                         // the second in estimates

    void advance(const timing_estimator_stage &from);
    void lay_out(arena &arena);
    void queue(stream_queue &queue) const;
};
