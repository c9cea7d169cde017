// The log's lines on what a setup is, and on what it has come to.
#pragma once

#include "daemon/pcmfmd/setup.h"

// Before it takes over: the channels that are new or have changed.
void setup_log_channels(const struct setup *setup);

// `event` is "ready" or "reloaded". It also names the sockets that are open to the network.
void setup_log_start(const struct setup *setup, const char *event);

// What those of its outputs have dropped that end with it.
void setup_log_losses(struct setup *setup, const struct setup *spared);

struct bit_totals {
    uint64_t bits, locked_bits;
};

// `totals` are those of the channels that reloads have ended.
void setup_log_totals(const struct status *status, struct bit_totals totals);
