// Feeds systemd's watchdog, if there is one, for as long as the processing loop goes round.
#pragma once

#include <stdint.h>

struct watchdog {
    double period_s; // 0 if there is none
    double fed_s;
    uint64_t heartbeats; // at that time
};

struct watchdog watchdog_from_environment(void);
void watchdog_feed(struct watchdog *watchdog, uint64_t heartbeats);
