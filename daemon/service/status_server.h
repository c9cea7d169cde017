// The read-only REP socket that answers "status".
#pragma once

#include "daemon/common/message_socket.h"
#include "daemon/pipeline/status.h"

// Close the socket even if this fails. Without an endpoint it is opened but never asked.
bool status_server_open(struct message_socket *socket, const struct endpoint *endpoint,
                        struct error *error);

// Answers one request, if there is one.
void status_server_answer(struct message_socket *socket, const struct status *status);
