// A sink is the destination of one output: it takes an encoder's messages and delivers them. No
// sink but the tool's `file` ever waits; what it cannot deliver, it drops and counts.
//
// To add a kind, define its struct sink_kind in a new file, list it in sink.c, and give its
// settings a place in settings.h and rows in config/key_table.h.
#pragma once

#include "daemon/base/timeline.h"
#include "daemon/format/message.h"
#include "daemon/format/settings.h"
#include "daemon/sink/delivery.h"
#include "daemon/sink/settings.h"

// Each kind's own struct begins with this. The settings are copies, since a sink may stay open over
// a reload.
struct sink {
    const struct sink_kind *kind;
    struct sink_settings settings;
    struct encoder_settings encoder; // of the messages that it is given
    void *zmq_context;             // that the daemon's PUB sockets share; it must outlive the sink
    struct message_socket *socket; // which the daemon binds when the address is free; or NULL
    struct delivery delivery;
};

struct sink_kind {
    const char *name;
    size_t size;             // of the kind's own struct
    size_t message_bytes;    // the length that an encoder should keep its messages within
    bool is_byte_stream;     // so a reader cannot tell where a message ends
    const char *when_behind; // the cause to report for EAGAIN

    // The destination's name, for status and the log; or NULL if the settings are not for this
    // kind.
    const char *(*destination)(const struct sink_settings *settings);
    // The struct is zeroed but for its struct sink. `close` is called even if this fails. A kind
    // that holds nothing but that struct leaves out both.
    bool (*open)(struct sink *sink, struct error *error);
    void (*write)(void *sink, const struct message *message);

    // A sink ends in these three steps, so that many can wait at the same time. The first says that
    // no more will come, and does not wait. The second delivers what is still queued, as far as it
    // can by the deadline (clock_now_s). Either may be NULL. The third frees the sink; call it
    // through sink_close.
    void (*hang_up)(struct sink *sink);
    void (*settle)(struct sink *sink, double deadline_s);
    void (*close)(struct sink *sink);
};

// Opens a sink of the first kind that the settings are for.
struct sink *sink_open(const struct sink_settings *settings, const struct encoder_settings *encoder,
                       void *zmq_context, struct error *error);
void sink_close(struct sink *sink);
