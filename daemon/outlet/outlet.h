// Where one of the daemon's outputs goes: a ZeroMQ socket, UDP or a recording. None ever waits;
// what it cannot deliver, it counts.
#pragma once

#include <pthread.h>

#include "daemon/output/message.h"
#include "daemon/output/timeline.h"
#include "daemon/pipeline/status.h"

// What an outlet is opened with. All of it must outlive the outlet.
struct outlet_settings {
    const struct channel_config *channel;
    const struct output_config *output;
    struct timeline *timeline;
};

// Each kind begins with this. Any thread may count, and any may read.
struct outlet {
    struct outlet_settings settings;
    const struct outlet_kind *kind;
    pthread_mutex_t lock; // for the rest, and never held across a write
    struct output_status status;
    int cause;        // an errno, of the latest loss
    bool is_mended;   // something has been delivered since then
    double lost_at_s; // by clock_now_s
};

struct outlet_kind {
    const char *when_behind; // the cause to give for EAGAIN
    void (*write)(void *outlet, const struct message *message);
    // Delivers what is still held, as far as it can by the deadline. It may be NULL.
    void (*stop)(struct outlet *outlet, double deadline_s);
    void (*destroy)(struct outlet *outlet);
};

// Zeroed but for its first member, which is a struct outlet.
void *outlet_allocate(size_t bytes, const struct outlet_kind *kind, struct outlet_settings settings,
                      struct error *error);

void outlet_count_delivered(struct outlet *outlet, size_t bytes);
void outlet_count_lost(struct outlet *outlet, size_t bytes, int cause);
void outlet_name_file(struct outlet *outlet, const char *path);

void outlet_read_status(struct outlet *outlet, struct output_status *status);
