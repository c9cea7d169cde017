// The PUB sockets that carry the channels' outputs. They never wait: a subscriber that falls too
// far behind misses messages, and holds up nobody else.
#pragma once

#include "daemon/common/message_socket.h"
#include "daemon/pipeline/encoder.h"

// Starts zeroed. The sockets share a context, so that in closing they all linger at once.
struct publishers {
    struct message_socket owner; // of the context; it has no socket
    struct message_socket sockets[MAX_CHANNELS];
};

// Close them even if this fails.
bool publishers_open(struct publishers *publishers, const struct settings *settings,
                     struct error *error);
void publishers_close(struct publishers *publishers);

// It may be asked for before they are opened.
struct byte_sink publisher_sink(struct publishers *publishers, size_t channel);
