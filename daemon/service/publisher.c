#include "daemon/service/publisher.h"

#include <zmq.h>

enum {
    QUEUE_MESSAGES = 4096, // over a second of output, and at most 16 MB for a subscriber
    MAX_SUBSCRIPTION_BYTES = 4096,
    LINGER_MS = 300, // its share of the two seconds that stopping may take
};

bool publisher_open(struct message_socket *socket, const struct endpoint *endpoint,
                    struct error *error)
{
    const struct socket_settings settings = {
        .type = ZMQ_PUB,
        .queue_messages = QUEUE_MESSAGES,
        .max_received_bytes = MAX_SUBSCRIPTION_BYTES,
        .linger_ms = LINGER_MS,
    };
    return message_socket_open(socket, &settings, error) &&
           message_socket_attach(socket, endpoint, ATTACH_BIND, error);
}

static void publish(void *context, const uint8_t *bytes, size_t count)
{
    const struct message_socket *socket = context;
    zmq_send(socket->handle, bytes, count, ZMQ_DONTWAIT);
}

struct byte_sink publisher_sink(struct message_socket *socket)
{
    return (struct byte_sink){.write = publish, .context = socket};
}
