// Keeps the time of the samples true to the host's clock while the radio's oscillator drifts.
//
// A sample is taken no later than it arrives, so the least lag of a second's arrivals is the error.
// As NTP does, the servo corrects a small error by slewing, and it never steps back.
#pragma once

#include "daemon/base/timeline.h"

// The arrivals of about a second.
struct lag_window {
    bool is_begun;
    uint64_t first_sample;
    int64_t first_arrival_ns;
    int64_t least_lag_ns;     // behind the servo's time
    int64_t least_raw_lag_ns; // behind the bare count of samples, and so blind to corrections
};

// Starts zeroed but for the first two.
struct clock_servo {
    struct anchor anchor;  // whose rate is slewed
    double sample_rate_hz; // as set
    struct lag_window window, previous;
};

// How much later than its time by the servo that sample came.
int64_t clock_servo_lag_ns(const struct clock_servo *servo, uint64_t sample, int64_t arrival_ns);

// All before `end_sample` had come by then. True if it has set a new anchor at `next_sample`.
bool clock_servo_observe(struct clock_servo *servo, uint64_t next_sample, uint64_t end_sample,
                         int64_t arrival_ns);

// Forgets the arrivals so far, and goes on at the set rate from that sample, later by `step_ns`.
void clock_servo_resume(struct clock_servo *servo, uint64_t sample, int64_t step_ns);
