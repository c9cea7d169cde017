// The log's lines at the start, at a reload and at the stop: what runs, and its totals at the end.
#pragma once

#include "daemon/pcmfmd/setup.h"

// Logs the channels that are new or have changed. Call it before they take over.
void setup_log_channels(const struct setup *setup);

// `event` is "ready" or "reloaded". It also names the sockets that are open to the network.
void setup_log_start(const struct setup *setup, const char *event);

// Logs the bytes that were dropped by each output that the successor does not keep.
void setup_log_losses(struct setup *setup, const struct setup *successor);

struct bit_totals {
    uint64_t bits, locked_bits;
};

// `totals` are those of the channels that reloads have ended.
void setup_log_totals(const struct status *status, struct bit_totals totals);
