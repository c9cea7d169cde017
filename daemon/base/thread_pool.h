// A few threads that help their owner through the turns of a loop: a fork-join pool.
#pragma once

#include <stddef.h>

#include "dsp/base/error.h"

struct thread_pool;

// The count includes the owner, so 1 starts no thread. The name is at most 15 letters.
struct thread_pool *thread_pool_create(size_t threads, const char *name, struct error *error);
void thread_pool_destroy(struct thread_pool *pool); // also for NULL

// Calls `work` once for each item, and returns when all are done. The owner is thread 0, and takes
// items too, so it never waits for a thread that has yet to wake.
void thread_pool_run(struct thread_pool *pool, size_t item_count,
                     void (*work)(void *context, size_t item, size_t thread), void *context);
