// Carries the bytes of a PULL socket's ipc connections, so that a sender's last ones are not lost.
//
// When the peer of a Unix socket closes while ZeroMQ's queue is full, libzmq drops what the kernel
// still holds. So the relay owns those connections, and passes their bytes unread to a private
// address of the socket. There it ends them with a shutdown, which libzmq reads up to. It has no
// thread, and so moves bytes only while its owner waits for a message. The process must ignore
// SIGPIPE.
#pragma once

#include "daemon/base/endpoint.h"

struct ipc_relay;

// Binds the ZeroMQ socket to the private address, which only this process may connect to.
struct ipc_relay *ipc_relay_open(void *socket, struct error *error);

// It accepts NULL.
void ipc_relay_close(struct ipc_relay *relay);

// Listens at the path, in place of any socket that is there; or keeps connecting to it. False, with
// errno set, if it cannot listen.
bool ipc_relay_attach(struct ipc_relay *relay, const char *path, enum attachment attachment);

// Works until the ZeroMQ socket has a message, and returns false if it has none within that time.
bool ipc_relay_wait(struct ipc_relay *relay, int timeout_ms);
