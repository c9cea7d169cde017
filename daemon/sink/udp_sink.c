#include "daemon/sink/udp_sink.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/format/ch10_packet.h"

enum {
    SEND_BUFFER_BYTES = 4 << 20 // for the burst after a backlog; the kernel may grant less
};

// The socket is not connected, so a listener that is not there yet is no fault.
struct udp_sender {
    struct sink sink;
    int fd;
    struct sockaddr_storage address;
    socklen_t address_bytes;
    uint64_t datagrams;
};

static void send_datagram(void *context, const struct message *message)
{
    struct udp_sender *sender = context;
    uint8_t datagram[CH10_TRANSFER_HEADER_BYTES + MAX_MESSAGE_BYTES];
    size_t header_bytes = 0;
    if (sender->sink.encoder.format == OUTPUT_CH10) {
        ch10_put_transfer_header(datagram, sender->datagrams++);
        header_bytes = CH10_TRANSFER_HEADER_BYTES;
    }
    memcpy(datagram + header_bytes, message->bytes, message->count);
    if (sendto(sender->fd, datagram, header_bytes + message->count, 0,
               (const struct sockaddr *)&sender->address, sender->address_bytes) < 0)
        delivery_count_lost(&sender->sink.delivery, message->count, errno);
    else
        delivery_count(&sender->sink.delivery, message->count);
}

static void destroy(struct sink *sink)
{
    close(((struct udp_sender *)sink)->fd);
    free(sink);
}

// Nothing tells which of a name's addresses is listened on, and IPv4 is the likelier.
static bool look_up(struct udp_sender *sender, const struct endpoint *endpoint, struct error *error)
{
    const struct addrinfo wanted = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    const int failure =
        getaddrinfo(endpoint->place, text_from_number(endpoint->port).text, &wanted, &found);
    if (failure)
        return error_set(error, "cannot send to %s: %s", endpoint->text, gai_strerror(failure));
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found->ai_next; other; other = other->ai_next)
        if (chosen->ai_family != AF_INET && other->ai_family == AF_INET)
            chosen = other;
    memcpy(&sender->address, chosen->ai_addr, chosen->ai_addrlen);
    sender->address_bytes = chosen->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

static bool open_socket(struct udp_sender *sender, const struct endpoint *endpoint,
                        struct error *error)
{
    sender->fd = socket(sender->address.ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (sender->fd < 0)
        return error_set(error, "cannot send to %s: %s", endpoint->text, strerror(errno));
    setsockopt(sender->fd, SOL_SOCKET, SO_BROADCAST, &(int){true}, sizeof(int));
    setsockopt(sender->fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    return true;
}

struct sink *udp_sender_open(struct sink_request settings, struct error *error)
{
    static const struct sink_kind kind = {"the network cannot keep up", send_datagram,
                                          .destroy = destroy};
    const struct endpoint *endpoint = &settings.output->endpoint;
    struct udp_sender *sender = sink_allocate(sizeof *sender, &kind, settings, error);
    if (sender && look_up(sender, endpoint, error) && open_socket(sender, endpoint, error))
        return &sender->sink;
    free(sender);
    return NULL;
}
