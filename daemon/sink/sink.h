// Where one of the daemon's outputs goes: a ZeroMQ socket, UDP or a recording. None ever waits;
// what it cannot deliver, it counts.
#pragma once

#include "daemon/base/timeline.h"
#include "daemon/format/message.h"
#include "daemon/format/settings.h"
#include "daemon/sink/delivery.h"
#include "daemon/sink/settings.h"

// Each kind begins with this. It has its own copy of its settings, since it may outlive them.
struct sink {
    const struct sink_kind *kind;
    struct sink_settings output;
    struct encoder_settings encoder;
    struct timeline *timeline;
    struct message_socket *socket; // a publisher's, which its opener attaches; or NULL
    struct delivery delivery;
};

// The last three end an outlet, in this order. The first two of those may be NULL.
struct sink_kind {
    const char *when_behind; // the cause to give for EAGAIN
    void (*write)(void *sink, const struct message *message);
    void (*hang_up)(struct sink *sink); // without waiting
    // Delivers what is still held, as far as it can by the deadline.
    void (*settle)(struct sink *sink, double deadline_s);
    void (*destroy)(struct sink *sink);
};

// What an outlet is opened with. Only the timeline must outlive it.
struct sink_request {
    const struct sink_settings *output;
    struct encoder_settings encoder;
    struct timeline *timeline;
};

// Zeroed but for its first member, which is a struct outlet.
void *sink_allocate(size_t bytes, const struct sink_kind *kind, struct sink_request settings,
                    struct error *error);

// For the same destination, while nothing is written to it.
void sink_take_settings(struct sink *sink, struct sink_request settings);
