#include "daemon/net/zap_handler.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"

enum request_frame {
    FRAME_VERSION,
    FRAME_REQUEST_ID,
    FRAME_DOMAIN,
    FRAME_ADDRESS,
    FRAME_ROUTING_ID,
    FRAME_MECHANISM,
    FRAME_CLIENT_KEY,
};

struct doorkeeper {
    void *socket;
    pthread_t thread;
    pthread_mutex_t lock;
    struct key_list clients;
};

struct request {
    char id[16]; // ZeroMQ's is "1"
    uint8_t key[KEY_BYTES];
    bool has_key;
};

// False once the context is ending.
static bool receive_request(void *socket, struct request *request)
{
    *request = (struct request){0};
    int has_more = true;
    for (int frame = 0; has_more; frame++) {
        uint8_t bytes[KEY_BYTES];
        const int count = (int)TEMP_FAILURE_RETRY(zmq_recv(socket, bytes, sizeof bytes, 0));
        if (count < 0 ||
            zmq_getsockopt(socket, ZMQ_RCVMORE, &has_more, &(size_t){sizeof(int)}) != 0)
            return false;
        if (frame == FRAME_REQUEST_ID)
            memcpy(request->id, bytes, fewer((size_t)count, sizeof request->id - 1));
        request->has_key = frame == FRAME_CLIENT_KEY && count == KEY_BYTES;
        if (request->has_key)
            memcpy(request->key, bytes, KEY_BYTES);
    }
    return true;
}

static void *run_doorkeeper(void *context)
{
    struct doorkeeper *doorkeeper = context;
    pthread_setname_np(pthread_self(), "doorkeeper");
    for (struct request request; receive_request(doorkeeper->socket, &request);) {
        pthread_mutex_lock(&doorkeeper->lock);
        const bool is_known = request.has_key && key_list_has(&doorkeeper->clients, request.key);
        pthread_mutex_unlock(&doorkeeper->lock);
        // The last three are the status's text, the user and the metadata.
        const char *const reply[] = {"1.0", request.id, is_known ? "200" : "400", "", "", ""};
        for (size_t frame = 0; frame < COUNT_OF(reply); frame++)
            zmq_send(doorkeeper->socket, reply[frame], strlen(reply[frame]),
                     frame + 1 < COUNT_OF(reply) ? ZMQ_SNDMORE : 0);
    }
    zmq_close(doorkeeper->socket);
    return NULL;
}

struct doorkeeper *doorkeeper_start(void *context, const struct key_list *clients,
                                    struct error *error)
{
    struct doorkeeper *doorkeeper = allocate_aligned(sizeof *doorkeeper, error);
    if (!doorkeeper)
        return NULL;
    *doorkeeper = (struct doorkeeper){.socket = zmq_socket(context, ZMQ_REP),
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .clients = *clients};
    const bool is_bound =
        doorkeeper->socket &&
        zmq_setsockopt(doorkeeper->socket, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0 &&
        zmq_bind(doorkeeper->socket, ZAP_ENDPOINT) == 0;
    const int failure = is_bound
                            ? pthread_create(&doorkeeper->thread, NULL, run_doorkeeper, doorkeeper)
                            : zmq_errno();
    if (!failure)
        return doorkeeper;
    error_set(error, "cannot check clients' keys: %s", zmq_strerror(failure));
    zmq_close(doorkeeper->socket);
    free(doorkeeper);
    return NULL;
}

void doorkeeper_set_clients(struct doorkeeper *doorkeeper, const struct key_list *clients)
{
    pthread_mutex_lock(&doorkeeper->lock);
    doorkeeper->clients = *clients;
    pthread_mutex_unlock(&doorkeeper->lock);
}

void doorkeeper_destroy(struct doorkeeper *doorkeeper)
{
    if (doorkeeper)
        pthread_join(doorkeeper->thread, NULL);
    free(doorkeeper);
}
