// The input socket, kept connected to whatever sender is there.
#pragma once

#include "daemon/net/message_socket.h"
#include "daemon/source/settings.h"
#include "daemon/source/stream_report.h"

enum {
    CONNECTION_WAIT_MS = 100 // of a receive that waits
};

// Starts zeroed.
struct connection {
    struct message_socket socket;
    struct path topic;
    bool subscribes;
    void *events;
    bool is_forsaken; // ZeroMQ has lost the connection, and is not trying again
    bool has_heard;   // from the sender, over the connection that stands
    double heard_s;   // by clock_now_s
    double checked_s;
    bool is_connected;
    double trying_since_s; // to connect; 0 before the first check

    // A second subscriber, while that connection is silent.
    struct message_socket witness;
    bool witness_has_heard;
};

// It does not attach the socket. Close it even if this fails.
bool connection_open(struct connection *connection, const struct input_config *input,
                     struct error *error);
void connection_close(struct connection *connection);

// Call it after every try to receive.
bool connection_tend(struct connection *connection, bool has_received, struct stream_report *report,
                     struct error *error);
