// The monitor serves the web page, /status and /metrics. All of it runs on its caller's thread.
#pragma once

#include "daemon/monitor/http_server.h"
#include "daemon/pipeline/pipeline_set.h"
#include "dsp/scan/excerpt.h"

// The daemon at one moment.
struct monitor_scene {
    const struct status *status;
    const struct pipeline_set *pipelines;
    struct excerpt excerpt; // of the input; it may be empty
};

struct monitor;

// It does not listen yet.
struct monitor *monitor_create(const struct endpoint *endpoint, struct error *error);

// It accepts NULL.
void monitor_destroy(struct monitor *monitor);

// Does nothing if it listens already. It waits for a port that is in use until the deadline, by
// clock_now_s.
bool monitor_listen(struct monitor *monitor, double deadline_s, struct error *error);

// NULL unless there is a monitor, and it listens.
const struct endpoint *monitor_listens_on(const struct monitor *monitor);

// Call it before the first monitor_serve with these settings.
void monitor_take_settings(struct monitor *monitor, const struct settings *settings);

// Call these before and after each poll, at least a few times a second. Both accept NULL.
struct http_wait monitor_wait(struct monitor *monitor, long longest_ms);
void monitor_serve(struct monitor *monitor, bool has_input, struct monitor_scene snapshot);
