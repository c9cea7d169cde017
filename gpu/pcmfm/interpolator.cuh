// The stage that resamples the history on the recovered bit clock, into timed segments.
#pragma once

#include "gpu/pcmfm/timing_recovery.cuh"

#include "dsp/pcmfm/interpolator_core.h"

// How many segments each later step stays behind the interpolator, to have its look-ahead.
enum {
    INTERVAL_LAG_SEGMENTS = 1,
    FIRST_PASS_LAG_SEGMENTS = LEVEL_LOOK_AHEAD_SEGMENTS,
    LAST_PASS_LAG_SEGMENTS = FIRST_PASS_LAG_SEGMENTS + LOOK_AHEAD_SEGMENTS,
    LOCK_LAG_SEGMENTS = LAST_PASS_LAG_SEGMENTS + LOOK_AHEAD_SEGMENTS,
    DETECTOR_LAG_SEGMENTS = LOCK_LAG_SEGMENTS + 1,
};

// How many segments a job yields depends on the bit clock, and so is known only on the device. The
// host starts threads for the most that there can be, and those that find no work return.
struct timed_output {
    struct timed_segments segments;
    range *produced; // in this job
    int64_t most_segments;

    // Given the longest job, the most segments that any can yield. The margin is for jobs that
    // begin elsewhere, and so complete more batches of timing fits.
    int64_t capacity() const
    {
        return most_segments + 4 * int64_t{TIMING_BATCH_ESTIMATES};
    }
};

struct interpolator_stage {
    filtered_history history;
    device_ring<struct timing_estimate> estimates;
    device_ring<struct bit_timing> timings;
    range fitted;                    // estimates
    device_ring<int64_t> whole_bits; // to be added to each fit's timing offset
    int64_t *tile_totals;            // scratch for the prefix sums
    timed_output timed;

    void advance(const filtered_history &samples, const timing_recovery_stage &from)
    {
        history = samples;
        estimates = from.estimates;
        timings = from.timings;
        fitted = from.fitted;
        // The job may also finish a segment at either end.
        timed.most_segments =
            fitted.count() > 0 ? fitted.count() * MOST_ESTIMATE_BITS / SEGMENT_BITS + 2 : 0;
    }

    void lay_out(arena &arena)
    {
        const int64_t kept = fitted.count() + TIMING_LOOK_BACK;
        arena.take(whole_bits, kept);
        tile_totals =
            arena.take<int64_t>(blocks_for(std::max(kept, timed.capacity()), SCAN_THREADS));
        timed.produced = arena.take<range>(1);
        arena.take(timed.segments.ring, timed.capacity() + HISTORY_SEGMENTS);
    }

    void queue(launch_list &queue) const;
};
