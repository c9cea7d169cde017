// The monitor serves the web page, /status and /metrics over HTTP, read-only. It has no thread,
// never waits for a client, and takes no more than a small share of its caller's time.
#pragma once

#include "daemon/monitor/routes.h"

// What the caller's next poll must watch, and its timeout.
struct http_wait {
    int fd; // to be watched for input; or -1
    long longest_ms;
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
void monitor_serve(struct monitor *monitor, bool has_input, struct monitor_snapshot snapshot);
