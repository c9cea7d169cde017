// A ZeroMQ socket with bounded queues. Unless it borrows one, it has a context, and so an I/O
// thread, of its own: a flood on one socket cannot hold up another.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <zmq.h>

#include "daemon/base/endpoint.h"
#include "daemon/net/ipc_relay.h"
#include "daemon/net/zap_handler.h"
#include "dsp/base/error.h"

enum {
    // For a socket that takes only requests or subscriptions. ZeroMQ holds any number of frames
    // until their message ends, so this is little more than its handshake needs.
    MAX_CONTROL_FRAME_BYTES = 1024
};

// Where a socket is, and whom it talks to.
struct socket_address {
    struct endpoint endpoint;
    enum attachment attachment;
    struct socket_keys keys;
};

struct socket_settings {
    int type;                   // ZMQ_SUB and so on
    int queue_messages;         // the high-water mark, each way and for each peer
    int64_t max_received_bytes; // a peer that sends a longer frame is disconnected
    int timeout_ms;             // of a send or receive that waits
    int linger_ms;              // how long closing waits for what is still unsent
    // A ZeroMQ context to share, which must outlive the socket; or NULL. A socket with keys always
    // has its own, because a ZAP handler serves a whole context.
    void *borrowed_context;
};

struct message_socket {
    void *context; // NULL if it is borrowed
    void *handle;
    struct socket_address address;
    struct zap_handler *zap_handler; // if it binds, and has keys
    struct ipc_relay *relay;         // for a PULL on ipc, whose connections it makes
    int timeout_ms;
    bool is_attached;
};

// Close the socket even if one of these fails. A zeroed one can be closed too.
bool message_socket_open(struct message_socket *socket, const struct socket_settings *settings,
                         const struct socket_address *address, struct error *error);
bool message_socket_attach(struct message_socket *socket, struct error *error);
void message_socket_close(struct message_socket *socket);

// Attaches in place of a socket of ours that has just closed. If its address is still in use, this
// retries until the deadline, by clock_now_s.
bool message_socket_attach_in_place(struct message_socket *socket, double deadline_s,
                                    struct error *error);

// The first half of closing, which does not wait: so several sockets can linger at once.
void message_socket_hang_up(struct message_socket *socket);

// For a reload: whether the socket is attached at `address`, with the same secret key, and admits
// no peer that `address` would keep out. If so, it can stay open, and only needs the new list of
// peers.
bool message_socket_can_serve(const struct message_socket *socket,
                              const struct socket_address *address);
void message_socket_take_peers(struct message_socket *socket, const struct key_list *peers);

// Use these in place of zmq_msg_recv and zmq_poll, since they also run the socket's relay.
bool message_socket_receive(struct message_socket *socket, zmq_msg_t *frame, bool may_wait);
bool message_socket_has_message(struct message_socket *socket, int timeout_ms);

// Sets an option that is an int.
bool message_socket_set(struct message_socket *socket, int option, int value);

// ZeroMQ allocates every message, and malloc would hand long ones back to the kernel only to fault
// them in again. This makes it keep some, in the whole process.
void message_socket_keep_memory(void);

// Says why ZeroMQ's last call on this thread failed, and returns false.
bool message_socket_failure(struct error *error, const char *action);
