// The read-only REP socket that answers "status".
#pragma once

#include "daemon/net/message_socket.h"
#include "daemon/pipeline/status.h"

// The caller binds it, with message_socket_attach.
struct message_socket *status_server_open(const struct socket_address *address,
                                          struct error *error);

// It accepts NULL.
void status_server_close(struct message_socket *socket);

// Answers one request, if there is one.
void status_server_answer(struct message_socket *socket, const struct status *status);
