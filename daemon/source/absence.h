// How long a live sender has been away, by the lag of its samples behind their count.
//
// A pause and a stall of the network begin alike. What lag is left once the sender keeps to real
// time again is the pause, and the rest was a backlog.
#pragma once

#include <stdbool.h>

// The arrivals of a second or more.
struct arrival_window {
    int count;
    double first_s, least_lag_s;
    double overdue_s; // the sum of their delays
};

// Starts zeroed. Times are by clock_now_s.
struct absence {
    bool is_begun;
    double away_s;      // which has been made up for
    double usual_lag_s; // besides that
    struct arrival_window window, previous;
    double overdue_s; // in earlier windows, since the lag last stood
};

// `overdue_s` is how much the lag has grown since the arrival before. Returns what this one adds to
// `away_s`: a pause, or less than 0 for what has proved to be none.
double absence_observe(struct absence *absence, double now_s, double lag_s, double overdue_s);

// Forgets the latest arrivals, and adds what the caller has taken for a pause.
void absence_resume(struct absence *absence, double away_s);

// Forgets the delays so far, which were not the sender's.
void absence_excuse(struct absence *absence);
