// A ZeroMQ socket with bounded queues. Unless it borrows one, it has a context, and so an I/O
// thread, of its own: a flood on one socket cannot hold up another.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/common/endpoint.h"
#include "dsp/error.h"

struct socket_settings {
    int type;                   // ZMQ_SUB and so on
    int queue_messages;         // the high-water mark, each way and for each peer
    int64_t max_received_bytes; // a peer that sends a longer message is disconnected
    int timeout_ms;             // of a send or receive that waits
    int linger_ms;              // how long closing waits for what is still unsent
    void *borrowed_context;     // or NULL; the socket must be closed before the context ends
};

struct message_socket {
    void *context; // NULL if it is borrowed
    void *handle;
};

// Close the socket even if one of these fails. A zeroed one can be closed too.
bool message_socket_open(struct message_socket *socket, const struct socket_settings *settings,
                         struct error *error);
bool message_socket_attach(struct message_socket *socket, const struct endpoint *endpoint,
                           enum attachment attachment, struct error *error);
void message_socket_close(struct message_socket *socket);

bool message_socket_set(struct message_socket *socket, int option, int value);

// ZeroMQ allocates every message, and malloc would hand long ones back to the kernel only to fault
// them in again. This makes it keep some, in the whole process.
void message_socket_keep_memory(void);

// Says why ZeroMQ's last call on this thread failed, and returns false.
bool message_socket_failure(struct error *error, const char *action);
