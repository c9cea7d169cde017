#include "daemon/status/rate_meter.h"

#include <math.h>

// A hiccup slows one span and hurries the next, so that the two disagree.
static const double SPAN_S = 1.5;
static const double AGREEMENT = 0.02;
// Once two have agreed, a third must be this far off to withdraw that: a sender that drops
// messages is never steady for long.
static const double DISAGREEMENT = 0.1;

static bool is_near(struct optional_number rate_hz, double other_hz, double share)
{
    return rate_hz.is_set && fabs(other_hz / rate_hz.value - 1) <= share;
}

void rate_meter_take(struct rate_meter *meter, uint64_t next_sample, double arrival_s,
                     bool is_sender_free)
{
    if (!is_sender_free || !meter->is_running) {
        *meter = (struct rate_meter){is_sender_free, next_sample, arrival_s, {0}, {0}};
        return;
    }
    if (arrival_s - meter->first_s < SPAN_S || next_sample == meter->first_sample)
        return;
    const double rate_hz =
        (double)(next_sample - meter->first_sample) / (arrival_s - meter->first_s);
    if (is_near(meter->latest_hz, rate_hz, AGREEMENT))
        meter->steady_hz = (struct optional_number){true, (meter->latest_hz.value + rate_hz) / 2};
    else if (!is_near(meter->steady_hz, rate_hz, DISAGREEMENT))
        meter->steady_hz.is_set = false;
    meter->latest_hz = (struct optional_number){true, rate_hz};
    meter->first_sample = next_sample;
    meter->first_s = arrival_s;
}
