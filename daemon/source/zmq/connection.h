// The input's ZeroMQ socket. It watches the connection, and connects again where ZeroMQ would not.
#pragma once

#include "daemon/source/source.h"

// Starts zeroed.
struct connection {
    struct message_socket socket;
    struct path topic;
    bool subscribes;
    void *events;           // receives those of zmq_socket_monitor
    bool is_abandoned;      // ZeroMQ has lost the connection, and is not trying again
    bool has_received;      // a frame has come over the present connection
    double last_received_s; // by clock_now_s
    double checked_s;
    bool is_connected;
    double trying_since_s; // to connect; 0 before the first check

    // A second subscriber, which tests a connection that has fallen silent.
    struct message_socket probe;
    bool probe_has_received;
};

// It does not attach the socket. Close it even if this fails.
bool connection_open(struct connection *connection, const struct input_config *input,
                     struct error *error);
void connection_close(struct connection *connection);

// Call it after every attempt to receive.
bool connection_maintain(struct connection *connection, bool got_frame,
                         struct stream_report *report, struct error *error);
