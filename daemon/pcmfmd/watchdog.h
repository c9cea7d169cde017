// Feeds systemd's watchdog, if there is one, for as long as every processing loop goes round.
#pragma once

struct watchdog {
    double period_s; // 0 if there is none
    double fed_s;
};

struct watchdog watchdog_from_environment(void);

// Every loop has begun a turn at `all_turned_s` or later, by clock_now_s.
void watchdog_feed(struct watchdog *watchdog, double all_turned_s);
