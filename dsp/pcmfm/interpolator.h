// Takes the clock's lines in turn, and cuts the timed segments out of the history.
#pragma once

#include "dsp/pcmfm/interpolator_core.h"
#include "dsp/pcmfm/timing_recovery.h"

// Everything is relative to the newest tick taken, so precision does not wear off with time.
struct retimer {
    struct flywheel flywheel;
    struct clock_line lines[CLOCK_BATCH_TICKS];
    int64_t ticks_taken;
    struct clock_line line; // the newest tick's
    double bits_in_hand;
    int64_t segments_cut; // the stretch of the last is not yet known
    int bits_filled;      // in the next
};

// Takes a tick or cuts half a segment, or returns false if it needs more ticks.
bool retimer_step(struct retimer *retimer, const struct pcmfm_kernels *kernels,
                  struct clock_fitter *fitter, const struct clock_ticks *ticks,
                  const struct history *history, struct timed_segments *segments);

// At a tick that it has yet to take.
struct expected_clock retimer_expects(const struct retimer *retimer, int64_t tick);
