// The log's lines at the start, at a reload and at the stop: what runs, and its totals at the end.
#pragma once

#include "daemon/pcmfmd/generation.h"

// Logs the channels that are new or have changed. Call it before they take over.
void generation_log_channels(const struct generation *generation);

// `event` is "ready" or "reloaded". It also names the sockets that are open to the network.
void generation_log_start(const struct generation *generation, const char *event);

// Logs the bytes that were dropped by each output that the successor does not keep.
void generation_log_losses(struct generation *generation, const struct generation *successor);

struct run_totals {
    uint64_t samples, dropped_samples, bits, locked_bits;
};

// `totals` are those of the inputs and channels that reloads have ended.
void generation_log_totals(const struct status *status, struct run_totals totals);
