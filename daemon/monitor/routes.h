// What the monitor serves: its routes, and the data that they answer from.
#pragma once

#include "daemon/monitor/history.h"
#include "daemon/pipeline/pipeline_set.h"
#include "dsp/scan/periodogram.h"

enum {
    ROUTE_COUNT = 12,
    SPECTRUM_BINS = 1024, // about a screen's width
};

// The daemon at one moment.
struct monitor_snapshot {
    const struct status *status;
    const struct pipeline_set *pipelines;
    struct excerpt excerpts[MAX_INPUTS]; // of the inputs; any may be empty
};

struct route_data {
    struct monitor_snapshot snapshot; // valid only while requests are being served
    struct periodogram spectrum;
    struct history history;
    struct phrase argument; // of the request that is being answered; empty if it has none
};

struct route {
    const char *path;
    const char *media_type;
    const char *text; // the body, if it never changes
    // Otherwise this returns the body from malloc, or NULL if memory ran out.
    char *(*write)(struct route_data *data);
    const char *argument_name; // of the query parameter that `write` needs; or NULL
};

extern const struct route ROUTES[];
