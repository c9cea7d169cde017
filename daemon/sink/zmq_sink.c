#include "daemon/sink/zmq_sink.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "daemon/format/time_tag_json.h"
#include "daemon/net/message_socket.h"

enum {
    QUEUE_MESSAGES = 4096, // 0.4 s of output or more, and at most 18 MB for a subscriber
    // ZeroMQ sends to a subscriber whose queue has filled only once it is half empty again.
    RESUMING_MESSAGES = QUEUE_MESSAGES / 2,
    LINGER_MS = 300, // its share of the two seconds that stopping may take
};

struct publisher {
    struct sink sink;
    struct message_socket socket;
    uint64_t sequence;
    atomic_int holders; // its owner, and each message that is queued for any subscriber
    bool has_laggard;   // whose queue has filled
};

static void let_go(struct publisher *publisher)
{
    if (--publisher->holders == 0)
        free(publisher);
}

// ZeroMQ calls this, on any thread, once every subscriber has been sent the message.
static void release_body(void *bytes, void *publisher)
{
    let_go(publisher);
    free(bytes);
}

// A PUB socket drops in silence. One with NODROP refuses instead, but then for every subscriber. So
// it has NODROP to tell when a queue fills, and goes without for that one frame.
static bool send_frame(struct publisher *publisher, zmq_msg_t *frame, int flags)
{
    struct message_socket *socket = &publisher->socket;
    bool is_sent = zmq_msg_send(frame, socket->handle, flags | ZMQ_DONTWAIT) >= 0;
    if (!is_sent && zmq_errno() == EAGAIN) {
        publisher->has_laggard = true;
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
    publisher->holders++;
    return true;
}

static bool send_header(struct publisher *publisher, struct time_tag time_tag)
{
    const struct sink *sink = &publisher->sink;
    char text[MAX_HEADER_BYTES];
    const size_t length = time_tag_json_header(text, sink->encoder.channel, publisher->sequence,
                                               time_tag, sink->timeline);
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
    if (!publisher->sink.output.has_header || send_header(publisher, message->time_tag))
        return send_frame(publisher, &body, 0);
    zmq_msg_close(&body);
    return false;
}

static void publish(void *context, const struct message *message)
{
    struct publisher *publisher = context;
    publisher->has_laggard &= publisher->holders - 1 > RESUMING_MESSAGES;
    if (!publisher->socket.is_attached)
        delivery_count_lost(&publisher->sink.delivery, message->count, EADDRNOTAVAIL);
    else if (!send_message(publisher, message))
        delivery_count_lost(&publisher->sink.delivery, message->count, zmq_errno());
    else if (publisher->has_laggard)
        delivery_count_lost(&publisher->sink.delivery, message->count, EAGAIN);
    else
        delivery_count(&publisher->sink.delivery, message->count);
    publisher->sequence++;
}

static void hang_up(struct sink *sink)
{
    message_socket_hang_up(sink->socket);
}

// It lingers here if it has a context of its own, and else in the background.
static void destroy(struct sink *sink)
{
    message_socket_close(sink->socket);
    let_go((struct publisher *)sink);
}

struct sink *publisher_open(struct sink_request settings, void *context, struct error *error)
{
    static const struct sink_kind kind = {"a subscriber cannot keep up", publish, hang_up,
                                          .destroy = destroy};
    const struct socket_settings socket_settings = {
        .type = ZMQ_PUB,
        .queue_messages = QUEUE_MESSAGES,
        .max_received_bytes = MAX_CONTROL_FRAME_BYTES,
        .linger_ms = LINGER_MS,
        .borrowed_context = context,
    };
    const struct socket_address address = sink_address(settings.output);
    struct publisher *publisher = sink_allocate(sizeof *publisher, &kind, settings, error);
    if (!publisher)
        return NULL;
    publisher->holders = 1;
    publisher->sink.socket = &publisher->socket;
    if (message_socket_open(&publisher->socket, &socket_settings, &address, error) &&
        (message_socket_set(&publisher->socket, ZMQ_XPUB_NODROP, true) ||
         message_socket_failure(error, "set up the socket")))
        return &publisher->sink;
    destroy(&publisher->sink);
    return NULL;
}
