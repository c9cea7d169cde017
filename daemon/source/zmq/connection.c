#include "daemon/source/zmq/connection.h"

#include <string.h>
#include <zmq.h>

#include "daemon/base/clock.h"

#define EVENTS_ENDPOINT "inproc://events"

enum {
    MAX_FRAME_BYTES = 64 << 20, // bounds what a sender can make ZeroMQ allocate
    // A SUB's queue fills only while its reader is kept off the CPU. This much rides out 19 ms of
    // 4096-sample messages at 56 MS/s; then the kernel's buffers and the sender's queue take over.
    SUB_QUEUE_MESSAGES = 256,
    // A PULL's queue stays full for as long as the sender is held back, so it is kept short.
    PULL_QUEUE_MESSAGES = 4,
    // Ten times the main socket's interval, so that a sender which waits for its first subscriber
    // almost always gets the main one first.
    PROBE_RECONNECT_MS = 1000,
};
static const double CHECK_PERIOD_S = SOURCE_WAIT_MS / 2e3; // so every wait that times out checks
static const double SUSPECT_SILENCE_S = 2; // twice the time after which the input shows as stalled
static const double UNREACHABLE_S = 2;     // time for a sender that was started with the daemon

static bool open_socket(const struct connection *connection, struct message_socket *socket,
                        const struct socket_address *address, struct error *error)
{
    const struct socket_settings settings = {
        .type = connection->subscribes ? ZMQ_SUB : ZMQ_PULL,
        .queue_messages = connection->subscribes ? SUB_QUEUE_MESSAGES : PULL_QUEUE_MESSAGES,
        .max_received_bytes = MAX_FRAME_BYTES,
        .timeout_ms = SOURCE_WAIT_MS,
    };
    const char *topic = connection->topic.text;
    return message_socket_open(socket, &settings, address, error) &&
           (!connection->subscribes ||
            zmq_setsockopt(socket->handle, ZMQ_SUBSCRIBE, topic, strlen(topic)) == 0 ||
            message_socket_failure(error, "subscribe"));
}

bool connection_open(struct connection *connection, const struct input_config *input,
                     struct error *error)
{
    const struct socket_address address = input_address(input);
    struct message_socket *socket = &connection->socket;
    connection->subscribes = input->socket == INPUT_SUB;
    connection->topic = input->topic;
    message_socket_keep_memory();
    if (!open_socket(connection, socket, &address, error))
        return false;
    const int watched =
        ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED;
    connection->events = zmq_socket(socket->context, ZMQ_PAIR);
    return (connection->events &&
            zmq_socket_monitor(socket->handle, EVENTS_ENDPOINT, watched) == 0 &&
            zmq_connect(connection->events, EVENTS_ENDPOINT) == 0) ||
           message_socket_failure(error, "watch the input socket");
}

void connection_close(struct connection *connection)
{
    if (connection->events) {
        // End the monitor first, since an event that nobody reads would block.
        zmq_socket_monitor(connection->socket.handle, NULL, 0);
        zmq_close(connection->events);
        connection->events = NULL;
    }
    message_socket_close(&connection->probe);
    message_socket_close(&connection->socket);
}

// An event is two frames: its number with a value, and then an address.
static void read_events(struct connection *connection, uint64_t *disconnects)
{
    uint16_t event;
    while (zmq_recv(connection->events, &event, sizeof event, ZMQ_DONTWAIT) >= 0) {
        connection->is_connected = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
        connection->is_abandoned = event == ZMQ_EVENT_DISCONNECTED;
        *disconnects += connection->is_abandoned;
        connection->has_received &= connection->is_connected;
        zmq_recv(connection->events, &event, 0, ZMQ_DONTWAIT);
    }
}

static bool has_message(struct message_socket *socket)
{
    return socket->handle && message_socket_has_message(socket, 0);
}

// It does not wait for the socket's context to end.
static void close_probe(struct connection *connection)
{
    message_socket_hang_up(&connection->probe);
    connection->probe_has_received = false;
}

// A connection can die unnoticed, as when a TCP proxy forgets it, or another sender takes the
// address of one that hangs. Silence does not prove that, but a second subscriber that receives
// while the first does not is proof.
//
// ZeroMQ's heartbeats cannot replace this probe. They are answered by the library's I/O thread,
// which runs on in a sender whose own threads hang. A second PULL would take every other message,
// so that type of socket has only TCP's keepalive.
static bool is_proved_dead(struct connection *connection)
{
    struct message_socket *probe = &connection->probe;
    if (!connection->subscribes || !connection->has_received ||
        clock_now_s() - connection->last_received_s < SUSPECT_SILENCE_S) {
        close_probe(connection);
        message_socket_close(probe);
        return false;
    }
    if (!probe->handle) {
        struct error ignored; // it is tried again
        message_socket_close(probe);
        if (!open_socket(connection, probe, &connection->socket.address, &ignored) ||
            !message_socket_set(probe, ZMQ_RECONNECT_IVL, PROBE_RECONNECT_MS) ||
            !message_socket_attach(probe, &ignored))
            close_probe(connection);
    }
    // The proof counts one check later, when the main socket has had time to receive too.
    const bool had_received = connection->probe_has_received;
    connection->probe_has_received = has_message(probe);
    return had_received;
}

// After an oversize message or another breach of protocol, ZeroMQ never connects again by itself.
// Disconnecting discards what is queued, so that has to be read first.
bool connection_maintain(struct connection *connection, bool got_frame,
                         struct stream_report *report, struct error *error)
{
    const double now_s = clock_now_s();
    if (got_frame) {
        connection->has_received = true;
        connection->last_received_s = now_s;
        close_probe(connection);
    }
    if (now_s - connection->checked_s < CHECK_PERIOD_S)
        return true;
    connection->checked_s = now_s;
    read_events(connection, &report->counts.disconnects);

    struct message_socket *socket = &connection->socket;
    const bool binds = socket->address.attachment == ATTACH_BIND;
    if (connection->is_connected || connection->trying_since_s == 0)
        connection->trying_since_s = now_s;
    report->is_unreachable = !binds && now_s - connection->trying_since_s >= UNREACHABLE_S;
    if (binds || socket->relay || !(is_proved_dead(connection) || connection->is_abandoned) ||
        has_message(socket))
        return true;
    report->counts.disconnects += !connection->is_abandoned;
    connection->is_abandoned = connection->has_received = connection->is_connected = false;
    close_probe(connection);
    zmq_disconnect(socket->handle, socket->address.endpoint.text);
    return zmq_connect(socket->handle, socket->address.endpoint.text) == 0 ||
           message_socket_failure(error, "connect to the sender again");
}
