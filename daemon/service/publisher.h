// The PUB socket that carries a channel's output. It never waits: a subscriber that falls too far
// behind misses messages, and holds up nobody else.
#pragma once

#include "daemon/common/message_socket.h"
#include "daemon/pipeline/encoder.h"

// Close the socket even if this fails.
bool publisher_open(struct message_socket *socket, const struct endpoint *endpoint,
                    struct error *error);
struct byte_sink publisher_sink(struct message_socket *socket);
