// Threads that prepare numbered items ahead of time, in a few slots, for one thread that takes them
// in order.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/base/error.h"

struct look_ahead_job {
    // Called on several threads at once, but never for the same slot.
    bool (*prepare)(void *context, size_t slot, uint64_t item, struct error *error);
    void *context;
    uint64_t item_count;
    size_t slot_count;
    size_t thread_count; // no more are started than there are slots
};

struct look_ahead;

// Enough that a thread which finishes out of turn finds another, and no more than can be used.
size_t look_ahead_slots(size_t thread_count, uint64_t item_count);

struct look_ahead *look_ahead_start(const struct look_ahead_job *job, struct error *error);

// Waits for the next item, whose slot is the caller's until released. False if preparing it failed.
bool look_ahead_next(struct look_ahead *ahead, size_t *slot, struct error *error);

void look_ahead_release(struct look_ahead *ahead);

// Waits for the items that have been begun, and ends the threads. Also for NULL.
void look_ahead_stop(struct look_ahead *ahead);
