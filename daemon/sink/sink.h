// Where one of the daemon's outputs goes: a ZeroMQ socket, UDP or a recording. None ever waits;
// what it cannot deliver, it counts.
#pragma once

#include "daemon/base/timeline.h"
#include "daemon/format/message.h"
#include "daemon/sink/delivery.h"

// Each kind begins with this. It has its own copy of its settings, since it may outlive them.
struct outlet {
    const struct outlet_kind *kind;
    char channel[MAX_NAME_LETTERS + 1];
    struct output_config output;
    struct timeline *timeline;
    struct message_socket *socket; // a publisher's, which its opener attaches; or NULL
    struct delivery delivery;
};

// The last three end an outlet, in this order. The first two of those may be NULL.
struct outlet_kind {
    const char *when_behind; // the cause to give for EAGAIN
    void (*write)(void *outlet, const struct message *message);
    void (*hang_up)(struct outlet *outlet); // without waiting
    // Delivers what is still held, as far as it can by the deadline.
    void (*settle)(struct outlet *outlet, double deadline_s);
    void (*destroy)(struct outlet *outlet);
};

// What an outlet is opened with. Only the timeline must outlive it.
struct outlet_settings {
    const struct channel_config *channel;
    const struct output_config *output;
    struct timeline *timeline;
};

// Zeroed but for its first member, which is a struct outlet.
void *outlet_allocate(size_t bytes, const struct outlet_kind *kind, struct outlet_settings settings,
                      struct error *error);

// For the same destination, while nothing is written to it.
void outlet_take_settings(struct outlet *outlet, struct outlet_settings settings);

struct output_status outlet_read_status(struct outlet *outlet);
