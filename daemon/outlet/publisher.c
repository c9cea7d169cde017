#include "daemon/outlet/publisher.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "daemon/common/message_socket.h"
#include "daemon/output/stamp_json.h"

enum {
    QUEUE_MESSAGES = 4096, // 0.4 s of output or more, and at most 18 MB for a subscriber
    // ZeroMQ sends to a subscriber whose queue has filled only once it is half empty again.
    RESUMING_MESSAGES = QUEUE_MESSAGES / 2,
    MAX_SUBSCRIPTION_BYTES = 4096,
    LINGER_MS = 300, // its share of the two seconds that stopping may take
};

struct publisher {
    struct outlet outlet;
    struct message_socket socket;
    uint64_t sequence;
    atomic_int queued_messages; // for any subscriber
    bool has_laggard;           // whose queue has filled
};

// ZeroMQ calls this, on any thread, once every subscriber has been sent the message.
static void release_body(void *bytes, void *context)
{
    struct publisher *publisher = context;
    publisher->queued_messages--;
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
    publisher->queued_messages++;
    return true;
}

static bool send_header(struct publisher *publisher, struct stamp stamp)
{
    const struct outlet_settings *settings = &publisher->outlet.settings;
    char text[MAX_HEADER_BYTES];
    const size_t length = stamp_json_header(text, settings->channel->name, publisher->sequence,
                                            stamp, settings->timeline);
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
    if (!publisher->outlet.settings.output->has_header || send_header(publisher, message->stamp))
        return send_frame(publisher, &body, 0);
    zmq_msg_close(&body);
    return false;
}

static void publish(void *context, const struct message *message)
{
    struct publisher *publisher = context;
    publisher->has_laggard &= publisher->queued_messages > RESUMING_MESSAGES;
    if (!send_message(publisher, message))
        outlet_count_lost(&publisher->outlet, message->count, zmq_errno());
    else if (publisher->has_laggard)
        outlet_count_lost(&publisher->outlet, message->count, EAGAIN);
    else
        outlet_count_delivered(&publisher->outlet, message->count);
    publisher->sequence++;
}

// The lingering comes when the context ends.
static void stop(struct outlet *outlet, double deadline_s)
{
    (void)deadline_s;
    message_socket_close(&((struct publisher *)outlet)->socket);
}

static void destroy(struct outlet *outlet)
{
    free(outlet);
}

struct outlet *publisher_open(struct outlet_settings settings, void *context, struct error *error)
{
    static const struct outlet_kind kind = {"a subscriber cannot keep up", publish, .stop = stop,
                                            .destroy = destroy};
    const struct socket_settings socket_settings = {
        .type = ZMQ_PUB,
        .queue_messages = QUEUE_MESSAGES,
        .max_received_bytes = MAX_SUBSCRIPTION_BYTES,
        .linger_ms = LINGER_MS,
        .borrowed_context = context,
    };
    struct publisher *publisher = outlet_allocate(sizeof *publisher, &kind, settings, error);
    if (!publisher)
        return NULL;
    struct message_socket *socket = &publisher->socket;
    if (message_socket_open(socket, &socket_settings, error) &&
        (message_socket_set(socket, ZMQ_XPUB_NODROP, true) ||
         message_socket_failure(error, "set up the socket")) &&
        message_socket_attach(socket, &settings.output->endpoint, ATTACH_BIND, error))
        return &publisher->outlet;
    message_socket_close(socket);
    free(publisher);
    return NULL;
}
