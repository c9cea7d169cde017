#include "daemon/source/pause_tracker.h"

#include <math.h>

// A window has at least this length and this many arrivals, so that its least lag is free of
// jitter.
static const double WINDOW_S = 1;
static const int WINDOW_ARRIVALS = 16;
static const double STEADY_S = 5e-3;          // what that least lag still varies by on a busy host
static const double SHORTEST_PAUSE_S = 15e-3; // well above that
static const double FASTEST_DRIFT = 1e-3;     // ten times a cheap oscillator's

// Returns the pause that a steady lag shows. Growth that no silence explains comes from a slow
// sender, and is no pause.
static double take_steady_lag(struct pause_tracker *tracker, double lag_s, double window_s)
{
    const double change_s = lag_s - tracker->usual_lag_s - tracker->paused_s;
    if (fabs(change_s) < SHORTEST_PAUSE_S) {
        tracker->usual_lag_s += copysign(fmin(fabs(change_s), FASTEST_DRIFT * window_s), change_s);
        return 0;
    }
    double step_s = fmin(change_s, tracker->overdue_s);
    if (tracker->paused_s + step_s < SHORTEST_PAUSE_S)
        step_s = -tracker->paused_s;
    tracker->paused_s += step_s;
    tracker->usual_lag_s = lag_s - tracker->paused_s;
    return step_s;
}

double pause_tracker_observe(struct pause_tracker *tracker, double now_s, double lag_s,
                             double overdue_s)
{
    struct arrival_window *window = &tracker->window;
    tracker->usual_lag_s = tracker->is_begun ? fmin(tracker->usual_lag_s, lag_s) : lag_s;
    tracker->is_begun = true;
    if (window->count == 0)
        *window = (struct arrival_window){.first_s = now_s, .least_lag_s = lag_s};
    window->count += window->count < WINDOW_ARRIVALS;
    window->least_lag_s = fmin(window->least_lag_s, lag_s);
    window->overdue_s += overdue_s >= SHORTEST_PAUSE_S ? overdue_s : 0;
    if (window->count < WINDOW_ARRIVALS || now_s - window->first_s < WINDOW_S)
        return 0;

    double step_s = 0;
    if (tracker->previous.count > 0 &&
        fabs(window->least_lag_s - tracker->previous.least_lag_s) < STEADY_S) {
        step_s = take_steady_lag(tracker, window->least_lag_s, now_s - window->first_s);
        tracker->overdue_s = 0;
    }
    tracker->overdue_s += window->overdue_s; // a pause within it shows only in the next
    tracker->previous = *window;
    window->count = 0;
    return step_s;
}

void pause_tracker_resume(struct pause_tracker *tracker, double paused_s)
{
    tracker->paused_s += paused_s;
    tracker->overdue_s += tracker->window.count > 0 ? tracker->window.overdue_s : 0;
    tracker->window.count = tracker->previous.count = 0;
}

void pause_tracker_forget_delays(struct pause_tracker *tracker)
{
    pause_tracker_resume(tracker, 0);
    tracker->overdue_s = 0;
}
