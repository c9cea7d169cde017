#include "daemon/service/ingest.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "daemon/common/clock.h"
#include "daemon/common/message_socket.h"

#define EVENTS_ENDPOINT "inproc://events"

enum {
    MAX_FRAME_BYTES = 64 << 20,
    // A SUB's queue fills only while this thread is kept off the CPU. This much rides out 19 ms of
    // 4096-sample messages at 56 MS/s; then the kernel's buffers and the sender's queue take over.
    SUB_QUEUE_MESSAGES = 256,
    // A PULL's queue stays full for as long as the sender is held back.
    PULL_QUEUE_MESSAGES = 4,
    CHECK_PERIOD_MS = 100, // for a request to stop, and for news of the connection
};
static const double CHECK_PERIOD_S = CHECK_PERIOD_MS / 1e3;
static const double STOP_WAIT_S = 0.3; // its share of the two seconds that stopping may take

struct ingest {
    const struct input_config *input;
    struct ring *ring;
    struct timeline *timeline; // NULL once it is begun
    struct message_socket socket;
    void *events;
    bool is_forsaken; // ZeroMQ has lost the connection, and is not trying again
    struct joiner joiner;
    zmq_msg_t split_frame; // the last one that ended within a sample

    pthread_t thread;
    atomic_bool must_stop;
    double stop_deadline_s; // set before must_stop
    atomic_bool has_failed;
    atomic_uint_fast64_t disconnects;
    struct error error;
};

static bool attach(struct ingest *ingest, struct error *error)
{
    const enum attachment attachment = ingest->input->bind ? ATTACH_BIND : ATTACH_CONNECT;
    return message_socket_attach(&ingest->socket, &ingest->input->endpoint, attachment, error);
}

static bool open_socket(struct ingest *ingest, struct error *error)
{
    const bool subscribes = ingest->input->socket == INPUT_SUB;
    const struct socket_settings settings = {
        .type = subscribes ? ZMQ_SUB : ZMQ_PULL,
        .queue_messages = subscribes ? SUB_QUEUE_MESSAGES : PULL_QUEUE_MESSAGES,
        .max_received_bytes = MAX_FRAME_BYTES,
        .timeout_ms = CHECK_PERIOD_MS,
    };
    message_socket_keep_memory();
    if (!message_socket_open(&ingest->socket, &settings, error))
        return false;
    const int watched = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED;
    ingest->events = zmq_socket(ingest->socket.context, ZMQ_PAIR);
    if (!ingest->events ||
        zmq_socket_monitor(ingest->socket.handle, EVENTS_ENDPOINT, watched) != 0 ||
        zmq_connect(ingest->events, EVENTS_ENDPOINT) != 0)
        return message_socket_failure(error, "watch the input socket");
    return attach(ingest, error);
}

// An event is two frames: its number with a value, and then an address.
static void read_events(struct ingest *ingest)
{
    uint16_t event;
    while (zmq_recv(ingest->events, &event, sizeof event, ZMQ_DONTWAIT) >= 0) {
        const bool is_disconnect = event == ZMQ_EVENT_DISCONNECTED;
        ingest->disconnects += is_disconnect;
        ingest->is_forsaken = is_disconnect && !ingest->input->bind;
        zmq_recv(ingest->events, &event, 0, ZMQ_DONTWAIT);
    }
}

// After an oversize message or another breach of protocol, ZeroMQ never connects again by itself.
// Disconnecting discards what is queued, so that has to be read first.
static bool mend_connection(struct ingest *ingest, struct error *error)
{
    read_events(ingest);
    zmq_pollitem_t queued = {.socket = ingest->socket.handle, .events = ZMQ_POLLIN};
    if (!ingest->is_forsaken || zmq_poll(&queued, 1, 0) != 0)
        return true;
    ingest->is_forsaken = false;
    zmq_disconnect(ingest->socket.handle, ingest->input->endpoint.text);
    return attach(ingest, error);
}

// Events come out of step with frames, so they cannot tell where a connection ended. But the
// frames of one connection share its properties, which stay in place while a frame is held.
static bool came_by_one_connection(const zmq_msg_t *first, const zmq_msg_t *second)
{
    return zmq_msg_gets(first, "Socket-Type") == zmq_msg_gets(second, "Socket-Type");
}

static bool may_wait_for_room(const struct ingest *ingest)
{
    return ingest->input->socket == INPUT_PULL &&
           (!ingest->must_stop || clock_now_s() < ingest->stop_deadline_s);
}

static void store(struct ingest *ingest, zmq_msg_t *frame)
{
    struct joiner *joiner = &ingest->joiner;
    // Joined to a new sender's bytes, a dead one's last half sample would swap I and Q for good.
    if (joiner->split_bytes > 0 && !came_by_one_connection(&ingest->split_frame, frame))
        joiner->split_bytes = 0;

    if (ingest->timeline && zmq_msg_size(frame) > 0) {
        const struct anchor arrival = {zmq_msg_size(frame) / joiner->sample_bytes, utc_now_ns(),
                                       ingest->input->sample_rate_hz, TIME_HOST};
        if (!ingest->input->start_time.is_set)
            timeline_add(ingest->timeline, anchor_moved(arrival, 0));
        ingest->timeline = NULL;
    }
    joiner_feed(joiner, zmq_msg_data(frame), zmq_msg_size(frame));
    for (struct sample_run run; (run = joiner_next(joiner)).count > 0;) {
        while (run.count > 0 && may_wait_for_room(ingest))
            run = ring_put_or_wait(ingest->ring, run, CHECK_PERIOD_S);
        ring_put_or_drop(ingest->ring, run);
    }
    if (joiner->split_bytes > 0)
        zmq_msg_move(&ingest->split_frame, frame);
}

static bool receive_until_stopped(struct ingest *ingest, zmq_msg_t *frame, struct error *error)
{
    double checked_s = clock_now_s();
    while (!ingest->must_stop) {
        if (zmq_msg_recv(frame, ingest->socket.handle, 0) >= 0)
            store(ingest, frame);
        else if (zmq_errno() != EAGAIN && zmq_errno() != EINTR)
            return message_socket_failure(error, "receive samples");

        if (clock_now_s() - checked_s >= CHECK_PERIOD_S / 2) {
            checked_s = clock_now_s();
            if (!mend_connection(ingest, error))
                return false;
        }
    }
    return true;
}

static void *run_ingest(void *context)
{
    struct ingest *ingest = context;
    pthread_setname_np(pthread_self(), "ingest");
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    zmq_msg_init(&ingest->split_frame);
    ingest->has_failed = !receive_until_stopped(ingest, &frame, &ingest->error);

    const double deadline_s = clock_now_s() + CHECK_PERIOD_S;
    while (clock_now_s() < deadline_s &&
           zmq_msg_recv(&frame, ingest->socket.handle, ZMQ_DONTWAIT) >= 0)
        store(ingest, &frame);
    zmq_msg_close(&frame);
    zmq_msg_close(&ingest->split_frame);
    return NULL;
}

struct ingest *ingest_start(const struct input_config *input, struct ring *ring,
                            struct timeline *timeline, struct error *error)
{
    struct ingest *ingest = malloc(sizeof *ingest);
    if (!ingest) {
        error_set(error, "out of memory for the input");
        return NULL;
    }
    *ingest = (struct ingest){
        .input = input,
        .ring = ring,
        .timeline = timeline,
        .joiner.sample_bytes = iq_sample_bytes(input->format),
    };
    if (open_socket(ingest, error)) {
        const int failure = pthread_create(&ingest->thread, NULL, run_ingest, ingest);
        if (!failure)
            return ingest;
        error_set(error, "cannot start the input thread: %s", strerror(failure));
    }
    ingest_destroy(ingest);
    return NULL;
}

bool ingest_stop(struct ingest *ingest, struct error *error)
{
    ingest->stop_deadline_s = clock_now_s() + STOP_WAIT_S;
    ingest->must_stop = true;
    pthread_join(ingest->thread, NULL);
    return !ingest->has_failed || error_set(error, "%s", ingest->error.text);
}

void ingest_destroy(struct ingest *ingest)
{
    if (!ingest)
        return;
    if (ingest->events) {
        zmq_socket_monitor(ingest->socket.handle, NULL, 0); // an event with no reader would block
        zmq_close(ingest->events);
    }
    message_socket_close(&ingest->socket);
    free(ingest);
}

bool ingest_has_failed(const struct ingest *ingest)
{
    return ingest->has_failed;
}

uint64_t ingest_disconnects(const struct ingest *ingest)
{
    return ingest->disconnects;
}
