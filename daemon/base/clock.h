// Time in seconds, for pacing and deadlines. For dates, see utc.h.
#pragma once

#include <math.h>
#include <time.h>

static inline double clock_read_s(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// The monotonic clock, which does not jump when the date is set. All deadlines are on this clock.
static inline double clock_now_s(void)
{
    return clock_read_s(CLOCK_MONOTONIC);
}

// A negative time becomes zero.
static inline struct timespec clock_timespec(double time_s)
{
    double whole_s;
    const double fraction_s = modf(fmax(time_s, 0), &whole_s);
    return (struct timespec){.tv_sec = (time_t)whole_s, .tv_nsec = (long)(fraction_s * 1e9)};
}
