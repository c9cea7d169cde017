// SIGINT and SIGTERM as a file descriptor, so that every wait can end on them; and SIGHUP likewise.
#pragma once

#include <stdbool.h>

#include "dsp/base/error.h"

struct stop_signal {
    int fd; // readable from the first signal on
};

// Call before any thread starts, so that all inherit the signal mask. It lasts as long as the
// process does. From here on, a closed pipe or a limit on a file's size is a write error like any
// other, and no signal.
bool stop_signal_open(struct stop_signal *stop, struct error *error);

// Sends the process SIGTERM. A thread that fails calls this to end the waits of the others.
void stop_signal_raise(void);

// Whether a signal has come, or comes within the time.
bool stop_signal_wait(struct stop_signal stop, double timeout_s);

// Waits until `fd` is ready for poll's `events`. False if a signal has come and `fd` is not ready
// within `grace_s` more.
bool stop_signal_wait_for_fd(struct stop_signal stop, int fd, short events, double grace_s);

struct reload_signal {
    int fd; // readable while a SIGHUP is pending
};

// Call this too before any thread starts.
bool reload_signal_open(struct reload_signal *reload, struct error *error);

// Whether a SIGHUP has come since the last call.
bool reload_signal_take(struct reload_signal reload);
