// Parses and compares endpoints. The syntax is ZeroMQ's (see zmq_tcp and zmq_ipc), with udp://
// added.
#include "daemon/base/endpoint.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

enum {
    SCHEME_LETTERS = sizeof "tcp://" - 1,
    MAX_PORT = 65535,
};

static bool is_address(int family, const char *host)
{
    struct in6_addr address;
    return inet_pton(family, host, &address) == 1;
}

static bool is_wildcard(const char *host)
{
    return strcmp(host, "*") == 0 || strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
}

// "lo" is the interface's name, which ZeroMQ can bind to.
static bool is_loopback(const char *host)
{
    return strcmp(host, "127.0.0.1") == 0 || strcasecmp(host, "localhost") == 0 ||
           strcmp(host, "lo") == 0;
}

static bool parse_host(struct endpoint *endpoint, const char *host, size_t length)
{
    const bool bracketed = length > 2 && host[0] == '[' && host[length - 1] == ']';
    char *place = endpoint->place;
    snprintf(place, sizeof endpoint->place, "%.*s", (int)length - 2 * bracketed, host + bracketed);
    if (bracketed)
        return is_address(AF_INET6, place);
    if (strspn(place, "0123456789.") == length)
        return is_address(AF_INET, place);
    return strspn(place, HOST_LETTERS) == length || strcmp(place, "*") == 0;
}

static bool parse_host_and_port(struct endpoint *endpoint, const char *address)
{
    const char *colon = strrchr(address, ':');
    if (!colon || strspn(colon + 1, "0123456789") != strlen(colon + 1))
        return false;
    const long port = strtol(colon + 1, NULL, 10);
    if (port < 1 || port > MAX_PORT)
        return false;
    endpoint->port = (int)port;
    return parse_host(endpoint, address, (size_t)(colon - address));
}

static bool parse_ipc(struct endpoint *endpoint, const char *path)
{
    snprintf(endpoint->place, sizeof endpoint->place, "%s", path);
    return path[0] != '\0' && strlen(path) < sizeof(struct sockaddr_un){0}.sun_path;
}

bool endpoint_parse(struct endpoint *endpoint, const char *text)
{
    static const char *const schemes[] = {
        [TRANSPORT_TCP] = "tcp://", [TRANSPORT_IPC] = "ipc://", [TRANSPORT_UDP] = "udp://"};
    enum transport transport = TRANSPORT_UDP;
    while (transport != TRANSPORT_NONE &&
           strncasecmp(text, schemes[transport], SCHEME_LETTERS) != 0)
        transport--;
    if (transport == TRANSPORT_NONE || strlen(text) >= sizeof endpoint->text)
        return false;

    const char *address = text + SCHEME_LETTERS;
    *endpoint = (struct endpoint){.transport = transport};
    snprintf(endpoint->text, sizeof endpoint->text, "%s%s", schemes[transport], address);
    return (transport == TRANSPORT_IPC ? parse_ipc : parse_host_and_port)(endpoint, address);
}

bool endpoint_parse_listening(struct endpoint *endpoint, const char *text)
{
    *endpoint = (struct endpoint){.transport = TRANSPORT_TCP};
    if (strlen(text) >= sizeof endpoint->text || !parse_host_and_port(endpoint, text))
        return false;
    snprintf(endpoint->text, sizeof endpoint->text, "%s", text);
    char *host = endpoint->place;
    if (strcmp(host, "*") == 0 || strcasecmp(host, "localhost") == 0)
        snprintf(host, sizeof endpoint->place, "%s", *host == '*' ? "0.0.0.0" : "127.0.0.1");
    return is_address(AF_INET, host) || is_address(AF_INET6, host);
}

bool endpoint_check(const struct endpoint *endpoint, enum attachment attachment,
                    struct error *error)
{
    const char *host = endpoint->place;
    if (endpoint->transport == TRANSPORT_UDP)
        return !is_wildcard(host) ||
               error_set(error, "cannot send to %s; expected the receiving host's name or address",
                         endpoint->text);
    if (endpoint->transport != TRANSPORT_TCP)
        return true;
    if (attachment == ATTACH_CONNECT)
        return strcmp(host, "*") != 0 ||
               error_set(error, "cannot connect to %s; expected a host's name or address",
                         endpoint->text);
    return is_wildcard(host) || is_address(AF_INET, host) || is_address(AF_INET6, host) ||
           if_nametoindex(host) != 0 ||
           error_set(error,
                     "cannot bind to %s; expected an address such as 127.0.0.1, "
                     "a network interface's name, or * for all",
                     endpoint->text);
}

bool endpoint_clashes(const struct endpoint *bound, const struct endpoint *other,
                      enum attachment attachment)
{
    if (bound->transport == TRANSPORT_NONE || bound->transport != other->transport ||
        bound->port != other->port)
        return false;
    if (strcmp(bound->place, other->place) == 0)
        return true;
    if (bound->transport == TRANSPORT_IPC)
        return false;
    if (is_wildcard(bound->place))
        return attachment == ATTACH_BIND || is_loopback(other->place);
    return is_wildcard(other->place) || (is_loopback(bound->place) && is_loopback(other->place));
}

bool endpoint_faces_network(const struct endpoint *bound)
{
    struct in_addr ipv4;
    struct in6_addr ipv6;
    if (bound->transport != TRANSPORT_TCP)
        return false;
    if (inet_pton(AF_INET, bound->place, &ipv4) == 1)
        return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, bound->place, &ipv6) == 1)
        return !IN6_IS_ADDR_LOOPBACK(&ipv6);
    return !is_loopback(bound->place);
}
