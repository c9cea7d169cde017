// Answers requests on the status socket. It never waits, since it runs on the main thread.
#include "daemon/pcmfmd/status_server.h"

#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "daemon/status/status_table.h"
#include "dsp/base/memory.h"

enum {
    QUEUE_MESSAGES = 16 // for each client; a REQ client has only one request in flight
};

static const char REQUEST[] = "status";
static const char UNKNOWN_REQUEST[] =
    "{\"error\": \"unknown request; expected one frame: status\"}";
static const char OUT_OF_MEMORY[] = "{\"error\": \"out of memory\"}";

struct message_socket *status_server_open(const struct socket_address *address, struct error *error)
{
    const struct socket_settings settings = {
        .type = ZMQ_REP,
        .queue_messages = QUEUE_MESSAGES,
        .max_received_bytes = MAX_CONTROL_FRAME_BYTES,
    };
    struct message_socket *socket = allocate_aligned(sizeof *socket, error);
    if (socket && message_socket_open(socket, &settings, address, error))
        return socket;
    status_server_close(socket);
    return NULL;
}

void status_server_close(struct message_socket *socket)
{
    if (socket)
        message_socket_close(socket);
    free(socket);
}

void status_server_answer(struct message_socket *socket, const struct status *status)
{
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    const bool has_request = zmq_msg_recv(&frame, socket->handle, ZMQ_DONTWAIT) >= 0;
    const bool asks_for_status = !zmq_msg_more(&frame) && zmq_msg_size(&frame) == strlen(REQUEST) &&
                                 memcmp(zmq_msg_data(&frame), REQUEST, strlen(REQUEST)) == 0;
    // A REP socket cannot answer before it has read all frames of the request.
    while (zmq_msg_more(&frame) && zmq_msg_recv(&frame, socket->handle, ZMQ_DONTWAIT) >= 0)
        continue;
    zmq_msg_close(&frame);
    if (!has_request)
        return;
    char *json = asks_for_status ? status_to_json(status) : NULL;
    const char *refusal = asks_for_status ? OUT_OF_MEMORY : UNKNOWN_REQUEST;
    const char *reply = json ? json : refusal;
    zmq_send(socket->handle, reply, strlen(reply), ZMQ_DONTWAIT);
    free(json);
}
