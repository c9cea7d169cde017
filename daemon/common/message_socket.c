#include "daemon/common/message_socket.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

enum {
    KEEPALIVE_PERIOD_S = 2,
    KEEPALIVE_PROBES = 5,
    LONGEST_KEPT_BYTES = 4 << 20, // 5 ms of the fastest input
    MOST_KEPT_BYTES = 32 << 20,
};

void message_socket_keep_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, LONGEST_KEPT_BYTES);
    mallopt(M_TRIM_THRESHOLD, MOST_KEPT_BYTES);
}

bool message_socket_failure(struct error *error, const char *action)
{
    return error_set(error, "cannot %s: %s", action, zmq_strerror(zmq_errno()));
}

bool message_socket_set(struct message_socket *socket, int option, int value)
{
    return zmq_setsockopt(socket->handle, option, &value, sizeof value) == 0;
}

// A peer that loses power closes nothing, and a socket that only listens would never find out.
static bool probe_silent_peers(struct message_socket *socket)
{
    return message_socket_set(socket, ZMQ_TCP_KEEPALIVE, 1) &&
           message_socket_set(socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_PERIOD_S) &&
           message_socket_set(socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_PERIOD_S) &&
           message_socket_set(socket, ZMQ_TCP_KEEPALIVE_CNT, KEEPALIVE_PROBES);
}

bool message_socket_open(struct message_socket *socket, const struct socket_settings *settings,
                         struct error *error)
{
    socket->context = settings->borrowed_context ? NULL : zmq_ctx_new();
    void *context = socket->context ? socket->context : settings->borrowed_context;
    socket->handle = context ? zmq_socket(context, settings->type) : NULL;
    const bool opened =
        socket->handle && probe_silent_peers(socket) &&
        message_socket_set(socket, ZMQ_LINGER, settings->linger_ms) &&
        message_socket_set(socket, ZMQ_SNDHWM, settings->queue_messages) &&
        message_socket_set(socket, ZMQ_RCVHWM, settings->queue_messages) &&
        message_socket_set(socket, ZMQ_SNDTIMEO, settings->timeout_ms) &&
        message_socket_set(socket, ZMQ_RCVTIMEO, settings->timeout_ms) &&
        zmq_setsockopt(socket->handle, ZMQ_MAXMSGSIZE, &settings->max_received_bytes,
                       sizeof settings->max_received_bytes) == 0 &&
        (settings->type != ZMQ_SUB || zmq_setsockopt(socket->handle, ZMQ_SUBSCRIBE, "", 0) == 0);
    return opened || message_socket_failure(error, "open a ZeroMQ socket");
}

static bool is_listened_on(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >=
        (int)sizeof address.sun_path)
        return false;
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    const bool answered =
        connect(probe, (struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN;
    close(probe);
    return answered;
}

// ZeroMQ deletes whatever it finds at the path that it binds to. Only a dead socket may go.
static const char *obstacle_to_binding(const struct endpoint *endpoint)
{
    struct stat found;
    if (endpoint->transport != TRANSPORT_IPC || lstat(endpoint->place, &found) != 0)
        return NULL;
    if (!S_ISSOCK(found.st_mode))
        return "a file that is not a socket is in the way";
    return is_listened_on(endpoint->place) ? "another program is using it" : NULL;
}

bool message_socket_attach(struct message_socket *socket, const struct endpoint *endpoint,
                           enum attachment attachment, struct error *error)
{
    const bool binds = attachment == ATTACH_BIND;
    if (!endpoint_check(endpoint, attachment, error))
        return false;
    const char *obstacle = binds ? obstacle_to_binding(endpoint) : NULL;
    if (obstacle)
        return error_set(error, "cannot bind to %s: %s", endpoint->text, obstacle);

    const bool is_ipv6 = endpoint->transport == TRANSPORT_TCP && strchr(endpoint->place, ':');
    return (message_socket_set(socket, ZMQ_IPV6, is_ipv6) &&
            (binds ? zmq_bind : zmq_connect)(socket->handle, endpoint->text) == 0) ||
           error_set(error, "cannot %s to %s: %s", binds ? "bind" : "connect", endpoint->text,
                     zmq_strerror(zmq_errno()));
}

void message_socket_close(struct message_socket *socket)
{
    if (socket->handle)
        zmq_close(socket->handle);
    while (socket->context && zmq_ctx_term(socket->context) != 0 && zmq_errno() == EINTR)
        continue;
    *socket = (struct message_socket){0};
}
