#include "daemon/service/publisher.h"

#include <zmq.h>

enum {
    QUEUE_MESSAGES = 4096, // over a second of output, and at most 16 MB for a subscriber
    MAX_SUBSCRIPTION_BYTES = 4096,
    LINGER_MS = 300, // its share of the two seconds that stopping may take
    // At some 3000 messages a second each, this many leave an I/O thread mostly idle.
    CHANNELS_PER_IO_THREAD = 4,
};

bool publishers_open(struct publishers *publishers, const struct settings *settings,
                     struct error *error)
{
    const int io_threads = 1 + ((int)settings->channel_count - 1) / CHANNELS_PER_IO_THREAD;
    void *context = publishers->owner.context = zmq_ctx_new();
    if (!context || zmq_ctx_set(context, ZMQ_IO_THREADS, io_threads) != 0)
        return message_socket_failure(error, "open a ZeroMQ socket");

    const struct socket_settings each = {
        .type = ZMQ_PUB,
        .queue_messages = QUEUE_MESSAGES,
        .max_received_bytes = MAX_SUBSCRIPTION_BYTES,
        .linger_ms = LINGER_MS,
        .borrowed_context = context,
    };
    for (size_t index = 0; index < settings->channel_count; index++) {
        struct message_socket *socket = &publishers->sockets[index];
        const struct endpoint *endpoint = &settings->channels[index].output.endpoint;
        if (!message_socket_open(socket, &each, error) ||
            !message_socket_attach(socket, endpoint, ATTACH_BIND, error))
            return false;
    }
    return true;
}

void publishers_close(struct publishers *publishers)
{
    for (size_t index = 0; index < MAX_CHANNELS; index++)
        message_socket_close(&publishers->sockets[index]);
    message_socket_close(&publishers->owner);
}

static void publish(void *context, const uint8_t *bytes, size_t count)
{
    const struct message_socket *socket = context;
    zmq_send(socket->handle, bytes, count, ZMQ_DONTWAIT);
}

struct byte_sink publisher_sink(struct publishers *publishers, size_t channel)
{
    return (struct byte_sink){.write = publish, .context = &publishers->sockets[channel]};
}
