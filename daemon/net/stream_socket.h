// Plain TCP and Unix stream sockets, for what ZeroMQ does not do: the monitor's listener, and the
// ipc relay. Each function that opens one returns a non-blocking descriptor, or -1.
#pragma once

#include "daemon/base/endpoint.h"

// A reload may bind an address that the daemon has only just closed, and ZeroMQ frees addresses in
// the background. Call this after a bind has failed with that errno. If the address was in use and
// the deadline (by clock_now_s) has not passed, it waits a moment and returns true: try again.
bool stream_socket_should_retry_bind(int failure, double deadline_s);

// Listens on a TCP port, retrying as above.
int stream_socket_listen_tcp(const struct endpoint *endpoint, double deadline_s,
                             struct error *error);

// Listens at the path, or connects to it; and sets errno if that fails. As for ZeroMQ, a path that
// begins with @ is in Linux's abstract namespace, and listening replaces whatever is at any other
// path.
int stream_socket_open_unix(const char *path, enum attachment attachment);
