// The sink of the kind `zmq`: a ZeroMQ PUB socket. A subscriber that falls too far behind misses
// messages and holds up nobody else. ZeroMQ drops those silently, so this file counts them.
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "daemon/sink/sink.h"

enum {
    // For each subscriber. It holds 0.4 s of output or more, and takes at most 18 MB.
    QUEUE_MESSAGES = 4096,
    // ZeroMQ sends to a subscriber whose queue has filled only once it is half empty again.
    RESUMING_MESSAGES = QUEUE_MESSAGES / 2,
    LINGER_MS = 300, // this step's share of the two seconds that stopping may take
};

struct publisher {
    struct sink sink;
    struct message_socket socket;
    uint64_t sequence;
    atomic_int references;    // its owner, and each message that is queued for any subscriber
    bool has_slow_subscriber; // whose queue has filled, and which is still missing messages
};

static void release(struct publisher *publisher)
{
    if (--publisher->references == 0)
        free(publisher);
}

// ZeroMQ calls this, on any thread, once every subscriber has been sent the message.
static void release_body(void *bytes, void *publisher)
{
    release(publisher);
    free(bytes);
}

// With ZMQ_XPUB_NODROP, a send fails if any subscriber's queue is full, which shows the loss. The
// frame is then sent again without that option, so that the other subscribers still get it.
static bool send_frame(struct publisher *publisher, zmq_msg_t *frame, int flags)
{
    struct message_socket *socket = &publisher->socket;
    bool is_sent = zmq_msg_send(frame, socket->handle, flags | ZMQ_DONTWAIT) >= 0;
    if (!is_sent && zmq_errno() == EAGAIN) {
        publisher->has_slow_subscriber = true;
        message_socket_set(socket, ZMQ_XPUB_NODROP, false);
        is_sent = zmq_msg_send(frame, socket->handle, flags | ZMQ_DONTWAIT) >= 0;
        message_socket_set(socket, ZMQ_XPUB_NODROP, true);
    }
    zmq_msg_close(frame);
    return is_sent;
}

static bool make_body(struct publisher *publisher, const struct message *message, zmq_msg_t *body)
{
    void *bytes = malloc(message->count);
    if (!bytes || zmq_msg_init_data(body, bytes, message->count, release_body, publisher) != 0) {
        free(bytes);
        return false;
    }
    memcpy(bytes, message->bytes, message->count);
    publisher->references++;
    return true;
}

static bool send_header(struct publisher *publisher, const struct message *message)
{
    const struct sink *sink = &publisher->sink;
    char text[MAX_HEADER_BYTES];
    const size_t length = time_tag_json_header(text, sink->encoder.channel, publisher->sequence,
                                               message->time_tag, message->timeline);
    zmq_msg_t header;
    if (zmq_msg_init_size(&header, length) != 0)
        return false;
    memcpy(zmq_msg_data(&header), text, length);
    return send_frame(publisher, &header, ZMQ_SNDMORE);
}

static bool send_message(struct publisher *publisher, const struct message *message)
{
    zmq_msg_t body;
    if (!make_body(publisher, message, &body))
        return false;
    if (!publisher->sink.settings.has_header || send_header(publisher, message))
        return send_frame(publisher, &body, 0);
    zmq_msg_close(&body);
    return false;
}

static void publish(void *context, const struct message *message)
{
    struct publisher *publisher = context;
    // The messages still referenced are those in the longest queue.
    publisher->has_slow_subscriber &= publisher->references - 1 > RESUMING_MESSAGES;
    if (!publisher->socket.is_attached)
        delivery_count_lost(&publisher->sink.delivery, message->count, EADDRNOTAVAIL);
    else if (!send_message(publisher, message))
        delivery_count_lost(&publisher->sink.delivery, message->count, zmq_errno());
    else if (publisher->has_slow_subscriber)
        delivery_count_lost(&publisher->sink.delivery, message->count, EAGAIN);
    else
        delivery_count(&publisher->sink.delivery, message->count);
    publisher->sequence++;
}

static void hang_up(struct sink *sink)
{
    message_socket_hang_up(sink->socket);
}

// A socket with keys has its own context, and lingers here. Any other lingers in the background.
static void close_publisher(struct sink *sink)
{
    message_socket_close(sink->socket);
    release((struct publisher *)sink);
}

static bool open_publisher(struct sink *sink, struct error *error)
{
    struct publisher *publisher = (struct publisher *)sink;
    const struct socket_settings socket_settings = {
        .type = ZMQ_PUB,
        .queue_messages = QUEUE_MESSAGES,
        .max_received_bytes = MAX_CONTROL_FRAME_BYTES,
        .linger_ms = LINGER_MS,
        .borrowed_context = sink->zmq_context,
    };
    const struct socket_address address = sink_address(&sink->settings);
    publisher->references = 1;
    sink->socket = &publisher->socket;
    return message_socket_open(sink->socket, &socket_settings, &address, error) &&
           (message_socket_set(sink->socket, ZMQ_XPUB_NODROP, true) ||
            message_socket_failure(error, "set up the socket"));
}

static const char *destination(const struct sink_settings *settings)
{
    return is_zmq_endpoint(&settings->endpoint) ? settings->endpoint.text : NULL;
}

const struct sink_kind ZMQ_SINK = {
    .name = "zmq",
    .size = sizeof(struct publisher),
    .message_bytes = USUAL_MESSAGE_BYTES,
    .when_behind = "a subscriber cannot keep up",
    .destination = destination,
    .open = open_publisher,
    .write = publish,
    .hang_up = hang_up,
    .close = close_publisher,
};
