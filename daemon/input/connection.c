#include "daemon/input/connection.h"

#include <string.h>
#include <zmq.h>

#include "daemon/common/clock.h"

#define EVENTS_ENDPOINT "inproc://events"

enum {
    MAX_FRAME_BYTES = 64 << 20,
    // A SUB's queue fills only while its reader is kept off the CPU. This much rides out 19 ms of
    // 4096-sample messages at 56 MS/s; then the kernel's buffers and the sender's queue take over.
    SUB_QUEUE_MESSAGES = 256,
    // A PULL's queue stays full for as long as the sender is held back.
    PULL_QUEUE_MESSAGES = 4,
};
static const double CHECK_PERIOD_S = CONNECTION_WAIT_MS / 2e3;
// What is sent while a connection is being replaced is lost. So this is no round figure, after
// which a sender might resume.
static const double RENEWING_SILENCE_S = 4.3;

bool connection_open(struct connection *connection, const struct input_config *input,
                     struct error *error)
{
    const bool subscribes = input->socket == INPUT_SUB;
    const struct socket_settings settings = {
        .type = subscribes ? ZMQ_SUB : ZMQ_PULL,
        .queue_messages = subscribes ? SUB_QUEUE_MESSAGES : PULL_QUEUE_MESSAGES,
        .max_received_bytes = MAX_FRAME_BYTES,
        .timeout_ms = CONNECTION_WAIT_MS,
    };
    const struct socket_address address = input_address(input);
    struct message_socket *socket = &connection->socket;
    message_socket_keep_memory();
    if (!message_socket_open(socket, &settings, &address, error))
        return false;
    const char *topic = input->topic.text;
    const int watched = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED;
    connection->events = zmq_socket(socket->context, ZMQ_PAIR);
    return (connection->events &&
            (!subscribes ||
             zmq_setsockopt(socket->handle, ZMQ_SUBSCRIBE, topic, strlen(topic)) == 0) &&
            zmq_socket_monitor(socket->handle, EVENTS_ENDPOINT, watched) == 0 &&
            zmq_connect(connection->events, EVENTS_ENDPOINT) == 0) ||
           message_socket_failure(error, "set up the input socket");
}

void connection_close(struct connection *connection)
{
    if (connection->events) {
        // An event with no reader would block.
        zmq_socket_monitor(connection->socket.handle, NULL, 0);
        zmq_close(connection->events);
        connection->events = NULL;
    }
    message_socket_close(&connection->socket);
}

// An event is two frames: its number with a value, and then an address.
static void read_events(struct connection *connection, uint64_t *disconnects)
{
    uint16_t event;
    while (zmq_recv(connection->events, &event, sizeof event, ZMQ_DONTWAIT) >= 0) {
        connection->is_forsaken = event == ZMQ_EVENT_DISCONNECTED;
        *disconnects += connection->is_forsaken;
        connection->has_heard = false;
        zmq_recv(connection->events, &event, 0, ZMQ_DONTWAIT);
    }
}

// After an oversize message or another breach of protocol, ZeroMQ never connects again by itself.
// Nor does it when a sender hangs and another takes its place, or a relay on the way forgets the
// connection. Disconnecting discards what is queued, so that has to be read first.
bool connection_tend(struct connection *connection, bool has_received, bool may_renew,
                     uint64_t *disconnects, struct error *error)
{
    const double now_s = clock_now_s();
    connection->has_heard |= has_received;
    if (has_received)
        connection->heard_s = now_s;
    if (now_s - connection->checked_s < CHECK_PERIOD_S)
        return true;
    connection->checked_s = now_s;
    read_events(connection, disconnects);

    struct message_socket *socket = &connection->socket;
    const bool has_gone_silent =
        may_renew && connection->has_heard && now_s - connection->heard_s > RENEWING_SILENCE_S;
    zmq_pollitem_t queued = {.socket = socket->handle, .events = ZMQ_POLLIN};
    if (socket->address.attachment == ATTACH_BIND ||
        !(connection->is_forsaken || has_gone_silent) || zmq_poll(&queued, 1, 0) != 0)
        return true;
    connection->is_forsaken = connection->has_heard = false;
    zmq_disconnect(socket->handle, socket->address.endpoint.text);
    return message_socket_attach(socket, error);
}
