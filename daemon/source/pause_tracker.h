// Measures how long a real-time sender has paused in all, so that input.start_time can make up for
// it.
//
// The lag is the time of a sample's arrival less its time by the count of samples. A pause of the
// sender and a stall of the network both make it jump. After a stall, the backlog comes faster than
// real time and the lag falls again. So the lag that remains, once it is steady, is the pause.
#pragma once

#include <stdbool.h>

// The arrivals of a second or more.
struct arrival_window {
    int count;
    double first_s, least_lag_s;
    double overdue_s; // the sum of the long silences before them
};

// Starts zeroed. Times are by clock_now_s.
struct pause_tracker {
    bool is_begun;
    double paused_s;    // the total that has been reported
    double usual_lag_s; // the lag without the pauses
    struct arrival_window window, previous;
    double overdue_s; // of the earlier windows since the lag was last steady
};

// `overdue_s` is how much the lag has grown since the arrival before. Returns the change of
// `paused_s`. It is negative if an earlier pause has proved to be a backlog.
double pause_tracker_observe(struct pause_tracker *tracker, double now_s, double lag_s,
                             double overdue_s);

// Forgets the latest arrivals, and adds what the caller has taken for a pause.
void pause_tracker_resume(struct pause_tracker *tracker, double paused_s);

// Forgets the delays so far, which were not the sender's.
void pause_tracker_forget_delays(struct pause_tracker *tracker);
