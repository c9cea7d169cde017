#include "daemon/source/absence.h"

#include <math.h>

// Enough for the least lag to be free of jitter.
static const double WINDOW_S = 1;
static const int WINDOW_ARRIVALS = 16;
static const double STANDING_S = 5e-3;        // what it still varies by on a busy host
static const double SHORTEST_PAUSE_S = 15e-3; // well above that
static const double FASTEST_DRIFT = 1e-3;     // ten times a cheap oscillator's

// For a lag that stands. What no silence explains is a sender that is slow.
static double settle(struct absence *absence, double lag_s, double window_s)
{
    const double change_s = lag_s - absence->usual_lag_s - absence->away_s;
    if (fabs(change_s) < SHORTEST_PAUSE_S) {
        absence->usual_lag_s += copysign(fmin(fabs(change_s), FASTEST_DRIFT * window_s), change_s);
        return 0;
    }
    double step_s = fmin(change_s, absence->overdue_s);
    if (absence->away_s + step_s < SHORTEST_PAUSE_S)
        step_s = -absence->away_s;
    absence->away_s += step_s;
    absence->usual_lag_s = lag_s - absence->away_s;
    return step_s;
}

double absence_observe(struct absence *absence, double now_s, double lag_s, double overdue_s)
{
    struct arrival_window *window = &absence->window;
    absence->usual_lag_s = absence->is_begun ? fmin(absence->usual_lag_s, lag_s) : lag_s;
    absence->is_begun = true;
    if (window->count == 0)
        *window = (struct arrival_window){.first_s = now_s, .least_lag_s = lag_s};
    window->count += window->count < WINDOW_ARRIVALS;
    window->least_lag_s = fmin(window->least_lag_s, lag_s);
    window->overdue_s += overdue_s >= SHORTEST_PAUSE_S ? overdue_s : 0;
    if (window->count < WINDOW_ARRIVALS || now_s - window->first_s < WINDOW_S)
        return 0;

    double step_s = 0;
    if (absence->previous.count > 0 &&
        fabs(window->least_lag_s - absence->previous.least_lag_s) < STANDING_S) {
        step_s = settle(absence, window->least_lag_s, now_s - window->first_s);
        absence->overdue_s = 0;
    }
    absence->overdue_s += window->overdue_s; // a pause within it shows only in the next
    absence->previous = *window;
    window->count = 0;
    return step_s;
}

void absence_resume(struct absence *absence, double away_s)
{
    absence->away_s += away_s;
    absence->overdue_s += absence->window.count > 0 ? absence->window.overdue_s : 0;
    absence->window.count = absence->previous.count = 0;
}

void absence_excuse(struct absence *absence)
{
    absence_resume(absence, 0);
    absence->overdue_s = 0;
}
