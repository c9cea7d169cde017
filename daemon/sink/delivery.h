// The account of what has reached a destination and what has not. Any thread may count, and any may
// read.
#pragma once

#include <pthread.h>

#include "daemon/sink/status.h"

struct delivery {
    const char *when_behind; // the cause to give for EAGAIN
    pthread_mutex_t lock;    // for the rest, and never held across a write
    struct output_status status;
    int cause;        // an errno, of the latest loss
    bool is_mended;   // something has been delivered since then
    double lost_at_s; // by clock_now_s
};

// The texts are borrowed. It needs no closing.
void delivery_init(struct delivery *delivery, const char *destination, const char *when_behind);

void delivery_count(struct delivery *delivery, size_t bytes);
void delivery_count_lost(struct delivery *delivery, size_t bytes, int cause);
// A failure that costs no known bytes, or 0 for none.
void delivery_count_fault(struct delivery *delivery, int failure);
void delivery_name_file(struct delivery *delivery, const char *path);

// Takes the result of a look at the destination before there is anything to deliver, so that a
// wrong path shows before the flight.
void delivery_count_probe(struct delivery *delivery, int failure);

// All but the format.
struct output_status delivery_read(struct delivery *delivery);
