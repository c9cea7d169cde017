// Measures the bit clock's phase once in every half segment, or as often as a steady link needs.
#pragma once

#include "dsp/pcmfm/history.h"
#include "dsp/pcmfm/timing_recovery_core.h"

enum {
    KEPT_TICKS = 2048
};

// What the fit needs to know about the work that was skipped.
struct tick_note {
    enum link_activity activity;
    bool is_at_ease;          // a steady signal has long kept to the flywheel's line
    uint32_t measured_so_far; // wraps, but only differences are used
};

struct clock_ticks {
    struct tick ring[KEPT_TICKS];
    struct tick_note notes[KEPT_TICKS];
    int64_t count;
    int64_t alert_until;     // no tick before this is passed over
    int64_t uneasy_until;    // nor at ease before this
    float complex agreement; // of the last few measured segments with the flywheel's line
};

// What the fit has made of earlier ticks. Both lines are given at the tick to be measured next.
struct expected_clock {
    struct clock_line in_use, flywheel;
};

// Adds the ticks of the next segment, whose coarse tuning must have been decided. If they are far
// from the line in use, it takes back some that were passed over instead.
void clock_ticks_measure(struct clock_ticks *ticks, struct signal_model *model,
                         const struct history *history, struct expected_clock expected);
