// Waiting for a thread, but not for ever.
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "daemon/common/clock.h"

// False if the thread is still running.
static inline bool thread_join_within(pthread_t thread, double timeout_s)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now); // ThreadSanitizer knows no join on the other clock
    const struct timespec deadline =
        clock_timespec((double)now.tv_sec + (double)now.tv_nsec * 1e-9 + timeout_s);
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}
