// Counts the bytes that have reached a destination and those that have not, and keeps the cause of
// the latest loss. Any thread may count, and any may read.
#pragma once

#include <pthread.h>

#include "daemon/sink/status.h"

struct delivery {
    const char *when_behind; // the cause to report for EAGAIN
    pthread_mutex_t lock;    // guards the rest, and is never held across a write
    struct output_status status;
    int cause;          // the errno of the latest loss
    bool has_recovered; // something has been delivered since then
    double lost_at_s;   // by clock_now_s
};

// The texts are borrowed. It needs no closing.
void delivery_init(struct delivery *delivery, const char *destination, const char *when_behind);

void delivery_count(struct delivery *delivery, size_t bytes);
void delivery_count_lost(struct delivery *delivery, size_t bytes, int cause);
// Counts a failure that costs no known number of bytes. It does nothing for an errno of 0.
void delivery_count_fault(struct delivery *delivery, int failure);
void delivery_name_file(struct delivery *delivery, const char *path);

// The caller fills in the format.
struct output_status delivery_read(struct delivery *delivery);
