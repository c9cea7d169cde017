// The thread that tells ZeroMQ which clients' keys to let in, by its authentication protocol
// (ZAP, RFC 27). It serves all the sockets of a context.
#pragma once

#include "daemon/net/socket_keys.h"

struct doorkeeper;

// Start it before a socket binds: without one, ZeroMQ lets every key in.
struct doorkeeper *doorkeeper_start(void *context, const struct key_list *clients,
                                    struct error *error);

// For connections from now on.
void doorkeeper_set_clients(struct doorkeeper *doorkeeper, const struct key_list *clients);

// Once the context has ended, which ends the thread. Also for NULL.
void doorkeeper_destroy(struct doorkeeper *doorkeeper);
