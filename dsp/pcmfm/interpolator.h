// The interpolator on the CPU. interpolator_core.h explains the method.
#pragma once

#include "dsp/pcmfm/interpolator_core.h"
#include "dsp/pcmfm/timing_recovery.h"

// All zeros is a cold start. Positions count from the newest estimate taken, so they lose no
// precision however long the stream runs.
struct interpolator {
    int64_t estimates_taken;
    struct bit_timing timing; // of the newest
    double pending_bits;      // sent by its end, and not yet cut
    int64_t segments_cut;     // the last one's stationary interval is not yet known
    int bits_filled;          // in the next
};

// Cuts half a segment or takes the next timing, or returns false if there is none to take.
bool interpolator_step(struct interpolator *interpolator, const struct pcmfm_kernels *kernels,
                       const struct timing_estimator *estimator,
                       const struct timing_recovery *recovery, const struct history *history,
                       struct timed_segments *segments);
