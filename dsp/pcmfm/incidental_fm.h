// The canceller of incidental FM on the CPU. incidental_fm_core.h explains the method.
#pragma once

#include "dsp/pcmfm/carrier_recovery.h"
#include "dsp/pcmfm/incidental_fm_core.h"

// All zeros is a cold start.
struct fm_canceller {
    struct segment_steps steps[PASS_RING_SEGMENTS]; // the first pass fills these in
    struct fm_detector detector;
    float phase_cycles; // the integral of the FM, by which the samples are being rotated back
};

// Works on the segment that the first pass has just refined. While the detector is active, that
// pass must measure every segment.
void fm_canceller_run(struct fm_canceller *canceller, const struct base_kernels *kernels,
                      const struct carrier_pass *first_pass, struct timed_segments *segments);
