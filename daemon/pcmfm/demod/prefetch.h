// Helper threads that prepare numbered items ahead of time, for one thread that takes them in
// order. Each item occupies one of a few slots, which bounds the memory.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "dsp/base/error.h"

struct prefetcher;

struct prefetch_job {
    // Called on several threads at once, but never for the same slot.
    bool (*prepare)(void *context, size_t slot, uint64_t item, struct error *error);
    // Called once, on the caller's thread. It takes as many items as it wants.
    bool (*consume)(void *context, struct prefetcher *prefetcher, struct error *error);
    void *context;
    uint64_t item_count;
    size_t slot_count;
    size_t thread_count; // no more are started than there are slots
};

// One slot for each thread and a quarter more, so that a thread which finishes out of turn finds a
// free one; but no more than there are items.
size_t prefetch_slot_count(size_t thread_count, uint64_t item_count);

// Returns once `consume` has, and the items that were begun are finished.
bool prefetch_run(const struct prefetch_job *job, struct error *error);

// Waits for the next item, whose slot is the caller's until released. False if preparing it failed.
bool prefetch_next(struct prefetcher *prefetcher, size_t *slot, struct error *error);

void prefetch_release(struct prefetcher *prefetcher);
