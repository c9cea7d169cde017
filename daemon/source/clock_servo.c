#include "daemon/source/clock_servo.h"

#include <math.h>

static const double WINDOW_S = 1; // long enough to hold an arrival that was hardly delayed
// An error is slewed out over this many windows. What is measured is a window old, so with fewer
// the loop would ring.
static const double SLEWING_WINDOWS = 2;
// Slewing begins above what the least delay varies by on a busy host. In between, time follows the
// count of samples exactly.
static const double BEGIN_SLEWING_S = 5e-3, END_SLEWING_S = 1e-3;
static const double LEAST_STEP_S = 0.1; // close to the 128 ms at which NTP steps
// No radio is this much fast, even with its rate set to the nearest round number. Such samples are
// a backlog or a file, and their arrival says nothing of their time.
static const double FASTEST_RADIO = 0.12;
static const double FASTEST_SLEW = 0.15; // above that, so that any radio can be followed

static double seconds(int64_t ns)
{
    return (double)ns / NS_PER_S;
}

int64_t clock_servo_lag_ns(const struct clock_servo *servo, uint64_t sample, int64_t arrival_ns)
{
    return arrival_ns - anchor_moved(servo->anchor, sample).utc_ns;
}

void clock_servo_resume(struct clock_servo *servo, uint64_t sample, int64_t step_ns)
{
    servo->anchor = anchor_moved(servo->anchor, sample);
    servo->anchor.utc_ns += step_ns;
    servo->anchor.sample_rate_hz = servo->sample_rate_hz;
    servo->window = servo->previous = (struct lag_window){0};
}

// The error that the window shows. It is 0 for a lag that is new or still falling, since that may
// be only a backlog.
static double error_s(const struct clock_servo *servo, double window_s)
{
    const struct lag_window *window = &servo->window, *previous = &servo->previous;
    const bool is_slewing = servo->anchor.sample_rate_hz != servo->sample_rate_hz;
    const double least_s = is_slewing ? END_SLEWING_S : BEGIN_SLEWING_S;
    const double lag_s = seconds(window->least_lag_ns);
    const double fall_s = seconds(previous->least_raw_lag_ns) - seconds(window->least_raw_lag_ns);
    if (!previous->is_begun || fall_s > FASTEST_RADIO * window_s)
        return 0;
    if (lag_s < -least_s)
        return lag_s;
    const double lasting_lag_s = fmin(lag_s, seconds(previous->least_lag_ns));
    return lasting_lag_s > least_s && fall_s < BEGIN_SLEWING_S ? lasting_lag_s : 0;
}

static bool correct(struct clock_servo *servo, uint64_t sample, double window_s)
{
    const double late_s = error_s(servo, window_s);
    if (late_s >= LEAST_STEP_S) {
        clock_servo_resume(servo, sample, llround(late_s * NS_PER_S));
        return true;
    }
    servo->previous = servo->window;
    servo->window.is_begun = false;
    const double slew = fmax(late_s / (SLEWING_WINDOWS * window_s), -FASTEST_SLEW);
    const double rate_hz = servo->sample_rate_hz / (1 + slew);
    if (rate_hz == servo->anchor.sample_rate_hz)
        return false;
    servo->anchor = anchor_moved(servo->anchor, sample);
    servo->anchor.sample_rate_hz = rate_hz;
    return true;
}

bool clock_servo_observe(struct clock_servo *servo, uint64_t next_sample, uint64_t end_sample,
                         int64_t arrival_ns)
{
    struct lag_window *window = &servo->window;
    const int64_t lag_ns = clock_servo_lag_ns(servo, end_sample, arrival_ns);
    const int64_t raw_lag_ns = arrival_ns - samples_duration_ns(end_sample, servo->sample_rate_hz);
    if (!window->is_begun)
        *window = (struct lag_window){true, next_sample, arrival_ns, lag_ns, raw_lag_ns};
    if (lag_ns < window->least_lag_ns)
        window->least_lag_ns = lag_ns;
    if (raw_lag_ns < window->least_raw_lag_ns)
        window->least_raw_lag_ns = raw_lag_ns;

    const double window_s =
        fmax((double)(end_sample - window->first_sample) / servo->sample_rate_hz,
             seconds(arrival_ns - window->first_arrival_ns));
    return window_s >= WINDOW_S && correct(servo, next_sample, window_s);
}
