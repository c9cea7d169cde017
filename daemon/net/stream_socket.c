// Opens listening and connected stream sockets with the POSIX calls.
#include "daemon/net/stream_socket.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"

// Short, because a reload waits on it, and a try costs only a few system calls.
static const double BIND_RETRY_PERIOD_S = 1e-3;

bool stream_socket_should_retry_bind(int failure, double deadline_s)
{
    if (failure != EADDRINUSE || clock_now_s() >= deadline_s)
        return false;
    const struct timespec pause = clock_timespec(BIND_RETRY_PERIOD_S);
    nanosleep(&pause, NULL);
    return true;
}

// Only Unix sockets connect here, and those connect at once or not at all.
static int open_socket(const struct sockaddr *address, socklen_t bytes, enum attachment attachment)
{
    const int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    // Without this, the connections of a daemon that has just stopped hold its port for a minute.
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int));
    if (attachment == ATTACH_BIND ? bind(fd, address, bytes) == 0 && listen(fd, SOMAXCONN) == 0
                                  : connect(fd, address, bytes) == 0)
        return fd;
    const int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}

int stream_socket_listen_tcp(const struct endpoint *endpoint, double deadline_s,
                             struct error *error)
{
    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM,
                                    .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    struct addrinfo *found;
    const int failure =
        getaddrinfo(endpoint->place, text_from_number(endpoint->port).text, &wanted, &found);
    if (failure) {
        error_set(error, "cannot listen on %s: %s", endpoint->text, gai_strerror(failure));
        return -1;
    }
    int fd;
    do
        fd = open_socket(found->ai_addr, found->ai_addrlen, ATTACH_BIND);
    while (fd < 0 && stream_socket_should_retry_bind(errno, deadline_s));
    if (fd < 0)
        error_set(error, "cannot listen on %s: %s", endpoint->text, strerror(errno));
    freeaddrinfo(found);
    return fd;
}

int stream_socket_open_unix(const char *path, enum attachment attachment)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    const size_t bytes = offsetof(struct sockaddr_un, sun_path) + strlen(address.sun_path);
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    else if (attachment == ATTACH_BIND)
        unlink(path);
    return open_socket((const struct sockaddr *)&address, (socklen_t)bytes, attachment);
}
