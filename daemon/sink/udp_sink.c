// The sink of the kind `udp`, which sends each message as one datagram. A Chapter 10 packet goes
// behind that standard's UDP transfer header.
#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/format/encoder.h"
#include "daemon/sink/sink.h"

enum {
    // Ethernet's 1500 bytes, less 40 for IPv6 and 8 for UDP, leave 1452. This leaves room within
    // that for the transfer header, so that such a datagram is not fragmented.
    UDP_MESSAGE_BYTES = 1440,
    // For the burst after a backlog. Chosen by judgement, and the kernel may grant less.
    SEND_BUFFER_BYTES = 4 << 20,
};

// The socket is not connected, so a listener that is not there yet is no fault.
struct udp_sink {
    struct sink sink;
    int fd;
    struct sockaddr_storage address;
    socklen_t address_bytes;
    uint64_t datagrams;
};

static void send_datagram(void *context, const struct message *message)
{
    struct udp_sink *udp = context;
    const struct format_kind *format = format_kind_of(udp->sink.encoder.format);
    uint8_t datagram[MAX_DATAGRAM_HEADER_BYTES + MAX_MESSAGE_BYTES];
    const size_t header_bytes =
        format->put_datagram_header ? format->put_datagram_header(datagram, udp->datagrams++) : 0;
    memcpy(datagram + header_bytes, message->bytes, message->count);
    if (sendto(udp->fd, datagram, header_bytes + message->count, 0,
               (const struct sockaddr *)&udp->address, udp->address_bytes) < 0)
        delivery_count_lost(&udp->sink.delivery, message->count, errno);
    else
        delivery_count(&udp->sink.delivery, message->count);
}

static void close_udp(struct sink *sink)
{
    close(((struct udp_sink *)sink)->fd);
    free(sink);
}

// A host's name is looked up once, here. Nothing tells which of its addresses the receiver
// listens on, and IPv4 is the likelier.
static bool look_up(struct udp_sink *udp, const struct endpoint *endpoint, struct error *error)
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
    memcpy(&udp->address, chosen->ai_addr, chosen->ai_addrlen);
    udp->address_bytes = chosen->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

static bool open_udp(struct sink *sink, struct error *error)
{
    struct udp_sink *udp = (struct udp_sink *)sink;
    const struct endpoint *endpoint = &sink->settings.endpoint;
    udp->fd = -1;
    if (!look_up(udp, endpoint, error))
        return false;
    udp->fd = socket(udp->address.ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (udp->fd < 0)
        return error_set(error, "cannot send to %s: %s", endpoint->text, strerror(errno));
    setsockopt(udp->fd, SOL_SOCKET, SO_BROADCAST, &(int){true}, sizeof(int));
    setsockopt(udp->fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    return true;
}

static const char *destination(const struct sink_settings *settings)
{
    return settings->endpoint.transport == TRANSPORT_UDP ? settings->endpoint.text : NULL;
}

const struct sink_kind UDP_SINK = {
    .name = "udp",
    .size = sizeof(struct udp_sink),
    .message_bytes = UDP_MESSAGE_BYTES,
    .when_behind = "the network cannot keep up",
    .destination = destination,
    .open = open_udp,
    .write = send_datagram,
    .close = close_udp,
};
