// What the parts of the service share. All of it is the main thread's.
#pragma once

#include "daemon/base/stop_signal.h"
#include "daemon/pcmfmd/service.h"
#include "daemon/pcmfmd/setup.h"
#include "daemon/pcmfmd/setup_log.h"
#include "daemon/pcmfmd/state_log.h"
#include "daemon/pcmfmd/watchdog.h"
#include "daemon/pcmfmd/workers.h"

enum {
    TICK_MS = 100 // between looks at the other threads
};

struct service {
    struct settings_loader loader;
    double began_s;
    struct reload_signal reload_signal;
    struct watchdog watchdog;
    struct grounds grounds;
    struct state_log log;
    struct reload_status reloads;

    struct setup *running, *spare; // the spare is zeroed between changes
    struct ring *newest_ring;      // during a change, the next setup's
    uint64_t abandoned_samples;    // that a stop left no time for
    struct bit_totals retired;     // of the channels that reloads have ended
    struct ingest ingest;
    struct workers workers;

    double stop_deadline_s; // HUGE_VAL until it must stop
    bool has_failed;
    struct error error;
};

// In duties.c.

// One round of the main thread's duties, after waiting up to that long for something to do.
void service_serve(struct service *service, long wait_ms);

// Begins to stop. Only the first failure is kept, since others may follow from it.
void service_fail(struct service *service, const struct error *error);

struct status service_gather_status(struct service *service);
void service_log_changes(struct service *service, const struct status *status, bool is_stopping);

// In change.c.

// For a spare setup that has its settings. If this fails, it is zeroed again.
bool service_open_spare(struct service *service, struct error *error);

// Puts the spare setup in the place of the running one. False if one of its sockets could not have
// its place.
bool service_change_over(struct service *service, struct error *error);

// Ends the running setup but for closing it, and logs its totals.
void service_wind_down(struct service *service);
