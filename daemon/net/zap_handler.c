// A REP socket at ZAP's fixed address, and the thread that answers its requests.
#include "daemon/net/zap_handler.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"

// The frames of a request are the version, the request's id, the domain, the client's address and
// routing id, the mechanism, and for CURVE the client's public key.
enum {
    ID_FRAME = 1,
    CURVE_REQUEST_FRAMES = 7,
};

struct zap_handler {
    void *socket;
    pthread_t thread;
    pthread_mutex_t lock;
    struct key_list clients;
};

// Waits for a request, and answers it. False once the context is ending.
static bool answer_request(struct zap_handler *handler)
{
    char id[KEY_BYTES + 1] = ""; // ZeroMQ's is "1"
    uint8_t last_frame[KEY_BYTES];
    int frames = 0, bytes = 0;
    for (int has_more = true; has_more; frames++) {
        void *buffer = frames == ID_FRAME ? (void *)id : last_frame;
        bytes = (int)TEMP_FAILURE_RETRY(zmq_recv(handler->socket, buffer, KEY_BYTES, 0));
        if (bytes < 0 ||
            zmq_getsockopt(handler->socket, ZMQ_RCVMORE, &has_more, &(size_t){sizeof(int)}) != 0)
            return false;
    }
    pthread_mutex_lock(&handler->lock);
    const bool is_known = frames == CURVE_REQUEST_FRAMES && bytes == KEY_BYTES &&
                          key_list_has(&handler->clients, last_frame);
    pthread_mutex_unlock(&handler->lock);
    // The version, the request's id and the status code. The status text, the user's id and the
    // metadata are empty.
    const char *const reply[] = {"1.0", id, is_known ? "200" : "400", "", "", ""};
    for (size_t frame = 0; frame < COUNT_OF(reply); frame++)
        zmq_send(handler->socket, reply[frame], strlen(reply[frame]),
                 frame + 1 < COUNT_OF(reply) ? ZMQ_SNDMORE : 0);
    return true;
}

static void *run_zap_handler(void *context)
{
    struct zap_handler *handler = context;
    pthread_setname_np(pthread_self(), "zap");
    while (answer_request(handler))
        continue;
    zmq_close(handler->socket);
    return NULL;
}

struct zap_handler *zap_handler_start(void *context, const struct key_list *clients,
                                      struct error *error)
{
    struct zap_handler *handler = allocate_aligned(sizeof *handler, error);
    if (!handler)
        return NULL;
    *handler = (struct zap_handler){.socket = zmq_socket(context, ZMQ_REP),
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .clients = *clients};
    const bool is_bound =
        handler->socket &&
        zmq_setsockopt(handler->socket, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0 &&
        zmq_bind(handler->socket, ZAP_ENDPOINT) == 0;
    const int failure =
        is_bound ? pthread_create(&handler->thread, NULL, run_zap_handler, handler) : zmq_errno();
    if (!failure)
        return handler;
    error_set(error, "cannot check clients' keys: %s", zmq_strerror(failure));
    zmq_close(handler->socket);
    free(handler);
    return NULL;
}

void zap_handler_set_clients(struct zap_handler *handler, const struct key_list *clients)
{
    pthread_mutex_lock(&handler->lock);
    handler->clients = *clients;
    pthread_mutex_unlock(&handler->lock);
}

void zap_handler_destroy(struct zap_handler *handler)
{
    if (handler)
        pthread_join(handler->thread, NULL);
    free(handler);
}
