// The ZAP handler: a thread that tells ZeroMQ which CURVE clients to admit, by their public keys
// (ZeroMQ Authentication Protocol, RFC 27). It serves all the sockets of a context.
#pragma once

#include "daemon/net/socket_keys.h"

struct zap_handler;

// Start it before a socket binds: without one, ZeroMQ lets every key in.
struct zap_handler *zap_handler_start(void *context, const struct key_list *clients,
                                      struct error *error);

// Connections that are already made are not checked again.
void zap_handler_set_clients(struct zap_handler *handler, const struct key_list *clients);

// Call it after zmq_ctx_term, which is what ends the thread. It accepts NULL.
void zap_handler_destroy(struct zap_handler *handler);
