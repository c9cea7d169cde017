#include "daemon/common/message_socket.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <zmq.h>

bool message_socket_failure(struct error *error, const char *action)
{
    return error_set(error, "cannot %s: %s", action, zmq_strerror(zmq_errno()));
}

bool message_socket_set(struct message_socket *socket, int option, int value)
{
    return zmq_setsockopt(socket->handle, option, &value, sizeof value) == 0;
}

bool message_socket_open(struct message_socket *socket, const struct socket_settings *settings,
                         struct error *error)
{
    socket->context = zmq_ctx_new();
    socket->handle = socket->context ? zmq_socket(socket->context, settings->type) : NULL;
    const bool opened =
        socket->handle && message_socket_set(socket, ZMQ_LINGER, settings->linger_ms) &&
        message_socket_set(socket, ZMQ_SNDHWM, settings->queue_messages) &&
        message_socket_set(socket, ZMQ_RCVHWM, settings->queue_messages) &&
        message_socket_set(socket, ZMQ_SNDTIMEO, settings->timeout_ms) &&
        message_socket_set(socket, ZMQ_RCVTIMEO, settings->timeout_ms) &&
        zmq_setsockopt(socket->handle, ZMQ_MAXMSGSIZE, &settings->max_received_bytes,
                       sizeof settings->max_received_bytes) == 0 &&
        (settings->type != ZMQ_SUB || zmq_setsockopt(socket->handle, ZMQ_SUBSCRIBE, "", 0) == 0);
    return opened || message_socket_failure(error, "open a ZeroMQ socket");
}

// ZeroMQ deletes whatever it finds at the path that it binds to.
static bool would_delete_a_file(const struct endpoint *endpoint)
{
    struct stat found;
    return endpoint->transport == TRANSPORT_IPC && lstat(endpoint->place, &found) == 0 &&
           !S_ISSOCK(found.st_mode);
}

bool message_socket_attach(struct message_socket *socket, const struct endpoint *endpoint,
                           enum attachment attachment, struct error *error)
{
    const bool binds = attachment == ATTACH_BIND;
    if (!endpoint_check(endpoint, attachment, error))
        return false;
    if (binds && would_delete_a_file(endpoint))
        return error_set(error, "cannot bind to %s: a file that is not a socket is in the way",
                         endpoint->text);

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
