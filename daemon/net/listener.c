#include "daemon/net/listener.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"

static const double FREEING_CHECK_S = 1e-3;

// -1 with errno set if it fails.
static int listen_at(const struct addrinfo *place)
{
    const int fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    // Or the connections of a daemon that has just stopped would hold the port for a minute.
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int));
    if (bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    const int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}

int listener_open(const struct endpoint *endpoint, double deadline_s, struct error *error)
{
    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM,
                                    .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    struct addrinfo *place;
    const int failure =
        getaddrinfo(endpoint->place, text_from_number(endpoint->port).text, &wanted, &place);
    if (failure) {
        error_set(error, "cannot listen on %s: %s", endpoint->text, gai_strerror(failure));
        return -1;
    }
    const struct timespec pause = clock_timespec(FREEING_CHECK_S);
    int fd;
    while ((fd = listen_at(place)) < 0 && errno == EADDRINUSE && clock_now_s() < deadline_s)
        nanosleep(&pause, NULL);
    if (fd < 0)
        error_set(error, "cannot listen on %s: %s", endpoint->text, strerror(errno));
    freeaddrinfo(place);
    return fd;
}
