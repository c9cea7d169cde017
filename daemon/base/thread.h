// Starting a thread, joining it with a timeout, and counting the cores.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "dsp/base/error.h"

static inline bool thread_start(pthread_t *thread, void *(*run)(void *context), void *context,
                                struct error *error)
{
    const int failure = pthread_create(thread, NULL, run, context);
    return !failure || error_set(error, "cannot start a thread: %s", strerror(failure));
}

// False if the thread is still running.
static inline bool thread_join_within(pthread_t thread, double timeout_s)
{
    // The monotonic clock would need pthread_clockjoin_np, which ThreadSanitizer does not know.
    const struct timespec deadline = clock_timespec(clock_read_s(CLOCK_REALTIME) + timeout_s);
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

// Those that this process may run on.
static inline size_t count_cores(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) // there are more than a set can hold
        return CPU_SETSIZE;
    return (size_t)CPU_COUNT(&allowed);
}
