// Keeps the time of the samples true to the host's clock while the radio's oscillator drifts.
//
// The lag of a sample is its time of arrival less the time that the servo gives it. Delays only add
// to the lag, so the least lag within a second measures the servo's error (a minimum filter). As
// NTP does, the servo corrects a small error by slewing the rate and a large one by a step. Unlike
// NTP, it never steps back.
#pragma once

#include "daemon/base/timeline.h"

// The arrivals of about a second.
struct lag_window {
    bool is_begun;
    uint64_t first_sample;
    int64_t first_arrival_ns;
    int64_t least_lag_ns;     // behind the servo's time
    int64_t least_raw_lag_ns; // behind the nominal count of samples, which corrections do not move
};

// Starts zeroed but for the first two.
struct clock_servo {
    struct anchor anchor;  // whose rate is slewed
    double sample_rate_hz; // as set
    struct lag_window window, previous;
};

// How much later than its time by the servo that sample came.
int64_t clock_servo_lag_ns(const struct clock_servo *servo, uint64_t sample, int64_t arrival_ns);

// Takes the arrival of the samples up to `end_sample`. True if it has set a new anchor at
// `next_sample`.
bool clock_servo_observe(struct clock_servo *servo, uint64_t next_sample, uint64_t end_sample,
                         int64_t arrival_ns);

// Forgets the arrivals so far, and goes on at the set rate from that sample, later by `step_ns`.
void clock_servo_resume(struct clock_servo *servo, uint64_t sample, int64_t step_ns);
