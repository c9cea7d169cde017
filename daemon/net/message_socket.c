// Opens a ZeroMQ socket with the options that all of ours share, gives it its CURVE keys (ZeroMQ
// RFC 26), and binds or connects it.
#include "daemon/net/message_socket.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#include "daemon/net/stream_socket.h"

enum {
    // A TCP peer that has vanished is noticed after 2 s and 5 unanswered probes: 12 s in all. Fewer
    // probes would drop a connection over a short outage of the network.
    KEEPALIVE_PERIOD_S = 2,
    KEEPALIVE_PROBES = 5,
    HANDSHAKE_MS = 5000, // a peer that stays silent after connecting is dropped; ZeroMQ allows 30 s
    CURVE_FRAME_BYTES = 33, // what encryption adds to each frame
    // malloc keeps freed messages up to the first size, which is 5 ms of the fastest input, and up
    // to the second size in all.
    MAX_KEPT_MESSAGE_BYTES = 4 << 20,
    MAX_KEPT_BYTES = 32 << 20,
};

void message_socket_keep_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, MAX_KEPT_MESSAGE_BYTES);
    mallopt(M_TRIM_THRESHOLD, MAX_KEPT_BYTES);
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
static bool enable_keepalive(struct message_socket *socket)
{
    return message_socket_set(socket, ZMQ_TCP_KEEPALIVE, 1) &&
           message_socket_set(socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_PERIOD_S) &&
           message_socket_set(socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_PERIOD_S) &&
           message_socket_set(socket, ZMQ_TCP_KEEPALIVE_CNT, KEEPALIVE_PROBES);
}

static bool set_key(struct message_socket *socket, int option, const uint8_t key[KEY_BYTES])
{
    return zmq_setsockopt(socket->handle, option, key, KEY_BYTES) == 0;
}

static bool set_client_keys(struct message_socket *socket, const struct socket_keys *keys)
{
    char secret_key[KEY_LETTERS + 1], public_key[KEY_LETTERS + 1];
    return zmq_z85_encode(secret_key, keys->secret, KEY_BYTES) &&
           zmq_curve_public(public_key, secret_key) == 0 &&
           zmq_setsockopt(socket->handle, ZMQ_CURVE_PUBLICKEY, public_key, sizeof public_key) ==
               0 &&
           set_key(socket, ZMQ_CURVE_SERVERKEY, keys->peers.keys[0]);
}

// The end that binds is the CURVE server.
static bool enable_curve(struct message_socket *socket, struct error *error)
{
    const struct socket_keys *keys = &socket->address.keys;
    const bool serves = socket->address.attachment == ATTACH_BIND;
    if (!set_key(socket, ZMQ_CURVE_SECRETKEY, keys->secret) ||
        !(serves ? message_socket_set(socket, ZMQ_CURVE_SERVER, true)
                 : set_client_keys(socket, keys)))
        return message_socket_failure(error, "give a socket its keys");
    return !serves ||
           (socket->zap_handler = zap_handler_start(socket->context, &keys->peers, error));
}

bool message_socket_open(struct message_socket *socket, const struct socket_settings *settings,
                         const struct socket_address *address, struct error *error)
{
    const bool has_keys = socket_keys_are_set(&address->keys);
    const bool borrows = settings->borrowed_context && !has_keys;
    const bool is_ipv6 =
        address->endpoint.transport == TRANSPORT_TCP && strchr(address->endpoint.place, ':');
    const int64_t max_bytes = settings->max_received_bytes + (has_keys ? CURVE_FRAME_BYTES : 0);

    *socket = (struct message_socket){borrows ? NULL : zmq_ctx_new(), .address = *address,
                                      .timeout_ms = settings->timeout_ms};
    void *context = borrows ? settings->borrowed_context : socket->context;
    socket->handle = context ? zmq_socket(context, settings->type) : NULL;
    const bool opened =
        socket->handle && enable_keepalive(socket) &&
        message_socket_set(socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_MS) &&
        message_socket_set(socket, ZMQ_IPV6, is_ipv6) &&
        message_socket_set(socket, ZMQ_LINGER, settings->linger_ms) &&
        message_socket_set(socket, ZMQ_SNDHWM, settings->queue_messages) &&
        message_socket_set(socket, ZMQ_RCVHWM, settings->queue_messages) &&
        message_socket_set(socket, ZMQ_SNDTIMEO, settings->timeout_ms) &&
        message_socket_set(socket, ZMQ_RCVTIMEO, settings->timeout_ms) &&
        zmq_setsockopt(socket->handle, ZMQ_MAXMSGSIZE, &max_bytes, sizeof max_bytes) == 0;
    if (!opened)
        return message_socket_failure(error, "open a ZeroMQ socket");
    if (has_keys && !enable_curve(socket, error))
        return false;
    return settings->type != ZMQ_PULL || address->endpoint.transport != TRANSPORT_IPC ||
           (socket->relay = ipc_relay_open(socket->handle, error));
}

static bool is_listened_on(const char *path)
{
    const int probe = stream_socket_open_unix(path, ATTACH_CONNECT);
    if (probe < 0)
        return errno == EAGAIN; // a listener whose backlog is full
    close(probe);
    return true;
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

// Returns 0, or an errno.
static int try_to_attach(struct message_socket *socket, struct error *error)
{
    const struct endpoint *endpoint = &socket->address.endpoint;
    const bool binds = socket->address.attachment == ATTACH_BIND;
    if (!endpoint_check(endpoint, socket->address.attachment, error))
        return EINVAL;
    const char *obstacle = binds ? obstacle_to_binding(endpoint) : NULL;
    if (obstacle) {
        error_set(error, "cannot bind to %s: %s", endpoint->text, obstacle);
        return EADDRINUSE;
    }

    if (socket->relay)
        socket->is_attached =
            ipc_relay_attach(socket->relay, endpoint->place, socket->address.attachment);
    else
        socket->is_attached = (binds ? zmq_bind : zmq_connect)(socket->handle, endpoint->text) == 0;
    const int failure = socket->is_attached ? 0 : zmq_errno();
    if (failure)
        error_set(error, "cannot %s to %s: %s", binds ? "bind" : "connect", endpoint->text,
                  zmq_strerror(failure));
    return failure;
}

bool message_socket_attach(struct message_socket *socket, struct error *error)
{
    return message_socket_attach_in_place(socket, 0, error);
}

bool message_socket_attach_in_place(struct message_socket *socket, double deadline_s,
                                    struct error *error)
{
    while (stream_socket_should_retry_bind(try_to_attach(socket, error), deadline_s))
        continue;
    return socket->is_attached;
}

bool message_socket_can_serve(const struct message_socket *socket,
                              const struct socket_address *address)
{
    const struct socket_address *own = &socket->address;
    bool can_serve = socket->is_attached && own->attachment == address->attachment &&
                     strcmp(own->endpoint.text, address->endpoint.text) == 0 &&
                     socket_keys_are_set(&own->keys) == socket_keys_are_set(&address->keys) &&
                     memcmp(own->keys.secret, address->keys.secret, KEY_BYTES) == 0;
    for (size_t index = 0; index < own->keys.peers.count; index++)
        can_serve &= key_list_has(&address->keys.peers, own->keys.peers.keys[index]);
    return can_serve;
}

void message_socket_take_peers(struct message_socket *socket, const struct key_list *peers)
{
    if (!socket->zap_handler) // a client has one peer, which has not changed
        return;
    socket->address.keys.peers = *peers;
    zap_handler_set_clients(socket->zap_handler, peers);
}

bool message_socket_has_message(struct message_socket *socket, int timeout_ms)
{
    if (socket->relay)
        return ipc_relay_wait(socket->relay, timeout_ms);
    zmq_pollitem_t queued = {.socket = socket->handle, .events = ZMQ_POLLIN};
    return zmq_poll(&queued, 1, timeout_ms) > 0;
}

bool message_socket_receive(struct message_socket *socket, zmq_msg_t *frame, bool may_wait)
{
    if (zmq_msg_recv(frame, socket->handle, may_wait && !socket->relay ? 0 : ZMQ_DONTWAIT) >= 0)
        return true;
    if (!socket->relay || zmq_errno() != EAGAIN)
        return false;
    ipc_relay_wait(socket->relay, may_wait ? socket->timeout_ms : 0);
    return zmq_msg_recv(frame, socket->handle, ZMQ_DONTWAIT) >= 0;
}

void message_socket_hang_up(struct message_socket *socket)
{
    ipc_relay_close(socket->relay);
    socket->relay = NULL;
    if (socket->handle)
        zmq_close(socket->handle);
    socket->handle = NULL;
    socket->is_attached = false;
}

void message_socket_close(struct message_socket *socket)
{
    message_socket_hang_up(socket);
    while (socket->context && zmq_ctx_term(socket->context) != 0 && zmq_errno() == EINTR)
        continue;
    zap_handler_destroy(socket->zap_handler);
    *socket = (struct message_socket){0};
}
