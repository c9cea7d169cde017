// The relay is a small proxy: a poll loop that splices bytes between pairs of Unix sockets.
#include "daemon/net/ipc_relay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zmq.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/net/stream_socket.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

enum {
    MAX_LINKS = 64,         // further senders wait until one has gone
    PIPE_BYTES = 256 << 10, // about what the kernel holds for a socket
};
static const double RECONNECT_PERIOD_S = 0.1; // ZeroMQ's default, ZMQ_RECONNECT_IVL

// One direction of a link. The bytes are spliced through a pipe, and so are not copied.
struct flow {
    int from, to;
    int pipe[2];
    size_t piped_bytes;
    bool has_ended;
};

// A sender's connection to the relay, paired with one from the relay to the ZeroMQ socket.
struct link {
    struct flow inward, outward;
};

struct ipc_relay {
    void *socket;
    struct phrase inner_path, outer_path; // the ZeroMQ socket's private one, and the user's
    int listener;                         // or -1
    bool connects;
    double connect_at_s;
    size_t link_count;
    struct link links[MAX_LINKS]; // the oldest first
};

// The private name is random so that it is free, and the filter keeps other processes out.
struct ipc_relay *ipc_relay_open(void *socket, struct error *error)
{
    uint64_t number = 0;
    const bool has_number = getrandom(&number, sizeof number, 0) == sizeof number;
    const struct phrase path = phrase_format("@pcmfm-%016" PRIx64, number);
    const pid_t own = getpid();
    if (!has_number || zmq_setsockopt(socket, ZMQ_IPC_FILTER_PID, &own, sizeof own) != 0 ||
        zmq_bind(socket, phrase_format("ipc://%s", path.text).text) != 0) {
        error_set(error, "cannot open a socket for ipc: %s", zmq_strerror(errno));
        return NULL;
    }
    struct ipc_relay *relay = allocate_aligned(sizeof *relay, error);
    if (relay)
        *relay = (struct ipc_relay){.socket = socket, .inner_path = path, .listener = -1};
    return relay;
}

static void close_link(const struct link *link)
{
    const int fds[] = {link->inward.from,  link->inward.pipe[0],  link->inward.pipe[1],
                       link->outward.from, link->outward.pipe[0], link->outward.pipe[1]};
    for (size_t index = 0; index < COUNT_OF(fds); index++)
        if (fds[index] >= 0)
            close(fds[index]);
}

// If this fails, the sender's connection is closed, and its ZeroMQ connects again.
static void add_link(struct ipc_relay *relay, int outer)
{
    const int inner = stream_socket_open_unix(relay->inner_path.text, ATTACH_CONNECT);
    struct link link = {{outer, inner, .pipe = {-1, -1}}, {inner, outer, .pipe = {-1, -1}}};
    if (inner < 0 || pipe2(link.inward.pipe, O_NONBLOCK | O_CLOEXEC) != 0 ||
        pipe2(link.outward.pipe, O_NONBLOCK | O_CLOEXEC) != 0) {
        close_link(&link);
        return;
    }
    fcntl(link.inward.pipe[0], F_SETPIPE_SZ, PIPE_BYTES);
    relay->links[relay->link_count++] = link;
}

static void remove_link(struct ipc_relay *relay, size_t index)
{
    close_link(&relay->links[index]);
    memmove(&relay->links[index], &relay->links[index + 1],
            (--relay->link_count - index) * sizeof *relay->links);
}

void ipc_relay_close(struct ipc_relay *relay)
{
    if (!relay)
        return;
    while (relay->link_count > 0)
        remove_link(relay, 0);
    if (relay->listener >= 0)
        close(relay->listener);
    free(relay);
}

bool ipc_relay_attach(struct ipc_relay *relay, const char *path, enum attachment attachment)
{
    relay->outer_path = phrase_format("%s", path);
    relay->connects = attachment == ATTACH_CONNECT;
    return relay->connects || (relay->listener = stream_socket_open_unix(path, ATTACH_BIND)) >= 0;
}

static bool has_failed(ssize_t count)
{
    return count < 0 && errno != EAGAIN && errno != EINTR;
}

// What cannot be sent because the other end has gone is discarded.
static void move_bytes(struct flow *flow)
{
    if (flow->piped_bytes == 0) {
        const ssize_t count =
            splice(flow->from, NULL, flow->pipe[1], NULL, PIPE_BYTES, SPLICE_F_NONBLOCK);
        flow->has_ended = count == 0 || has_failed(count);
        if (flow->has_ended)
            shutdown(flow->to, SHUT_WR);
        if (count <= 0)
            return;
        flow->piped_bytes = (size_t)count;
    }
    ssize_t sent =
        splice(flow->pipe[0], NULL, flow->to, NULL, flow->piped_bytes, SPLICE_F_NONBLOCK);
    uint8_t discarded[4096];
    if (has_failed(sent))
        sent = read(flow->pipe[0], discarded, sizeof discarded);
    if (sent > 0)
        flow->piped_bytes -= (size_t)sent;
}

static zmq_pollitem_t poll_item_of(const struct flow *flow)
{
    if (flow->piped_bytes > 0)
        return (zmq_pollitem_t){.fd = flow->to, .events = ZMQ_POLLOUT};
    return (zmq_pollitem_t){.fd = flow->has_ended ? -1 : flow->from, .events = ZMQ_POLLIN};
}

// Once a sender has closed, newer links are not served until its link has drained, so that its last
// samples come before their first. With no events asked for, poll reports only a hang-up.
static size_t count_served_links(const struct ipc_relay *relay)
{
    for (size_t index = 0; index + 1 < relay->link_count; index++)
        if (poll(&(struct pollfd){.fd = relay->links[index].inward.from}, 1, 0) > 0)
            return index + 1;
    return relay->link_count;
}

// Returns how long the caller may wait before the next try.
static double connect_if_due(struct ipc_relay *relay)
{
    if (!relay->connects || relay->link_count > 0)
        return HUGE_VAL;
    const double now_s = clock_now_s();
    if (now_s >= relay->connect_at_s) {
        relay->connect_at_s = now_s + RECONNECT_PERIOD_S;
        const int outer = stream_socket_open_unix(relay->outer_path.text, ATTACH_CONNECT);
        if (outer >= 0)
            add_link(relay, outer);
    }
    return relay->connect_at_s - now_s;
}

// Waits once, and moves what is ready. True if the ZeroMQ socket has a message. The items are that
// socket, the listener, and then the two flows of each link.
static bool poll_once(struct ipc_relay *relay, double longest_s)
{
    const double wait_s = fmin(longest_s, connect_if_due(relay));
    const size_t served = count_served_links(relay);
    zmq_pollitem_t items[2 + 2 * MAX_LINKS];
    items[0] = (zmq_pollitem_t){.socket = relay->socket, .events = ZMQ_POLLIN};
    items[1] = (zmq_pollitem_t){.fd = relay->link_count < MAX_LINKS ? relay->listener : -1,
                                .events = ZMQ_POLLIN};
    for (size_t index = 0; index < served; index++) {
        items[2 + 2 * index] = poll_item_of(&relay->links[index].inward);
        items[3 + 2 * index] = poll_item_of(&relay->links[index].outward);
    }
    if (zmq_poll(items, (int)(2 + 2 * served), (long)ceil(1e3 * fmax(wait_s, 0))) <= 0)
        return false;

    for (size_t index = served; index-- > 0;) {
        struct link *link = &relay->links[index];
        if (items[2 + 2 * index].revents)
            move_bytes(&link->inward);
        if (items[3 + 2 * index].revents)
            move_bytes(&link->outward);
        if (link->outward.has_ended) // ZeroMQ has read to the end, or has cut the sender off
            remove_link(relay, index);
    }
    const int outer =
        items[1].revents ? accept4(relay->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    if (outer >= 0)
        add_link(relay, outer);
    return items[0].revents != 0;
}

bool ipc_relay_wait(struct ipc_relay *relay, int timeout_ms)
{
    const double deadline_s = clock_now_s() + timeout_ms / 1e3;
    do {
        if (poll_once(relay, deadline_s - clock_now_s()))
            return true;
    } while (clock_now_s() < deadline_s);
    return false;
}
