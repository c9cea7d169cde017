// ZeroMQ and UDP endpoints, and where a server listens, checked before any socket is opened.
#pragma once

#include <stdbool.h>

#include "dsp/base/error.h"

#define ENDPOINT_FORMS    "tcp://HOST:PORT or ipc://PATH"
#define DESTINATION_FORMS "tcp://HOST:PORT, ipc://PATH or udp://HOST:PORT"
#define LISTENING_FORMS   "HOST:PORT, where HOST is an address, localhost, or * for all"
#define HOST_LETTERS      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

enum transport {
    TRANSPORT_NONE, // no endpoint was given
    TRANSPORT_TCP,
    TRANSPORT_IPC,
    TRANSPORT_UDP, // plain datagrams, not ZeroMQ
};

struct endpoint {
    enum transport transport;
    char text[272];  // as ZeroMQ takes it; or HOST:PORT, as the user wrote it
    char place[256]; // the host, without an IPv6 address's brackets; or the path
    int port;
};

// What a socket does with its endpoint.
enum attachment {
    ATTACH_CONNECT,
    ATTACH_BIND,
};

// Accepts DESTINATION_FORMS. No name is looked up.
bool endpoint_parse(struct endpoint *endpoint, const char *text);

// Accepts LISTENING_FORMS, for a plain TCP server. `place` is then an IPv4 or IPv6 address.
bool endpoint_parse_listening(struct endpoint *endpoint, const char *text);

// ZeroMQ binds to addresses but not to host names, and connects to anything but a wildcard.
// UDP only sends, whatever the attachment.
bool endpoint_check(const struct endpoint *endpoint, enum attachment attachment,
                    struct error *error);

// Whether a socket that is attached to `other` would collide with one that is bound to `bound`.
bool endpoint_clashes(const struct endpoint *bound, const struct endpoint *other,
                      enum attachment attachment);

// Whether other hosts can reach a socket that is bound there.
bool endpoint_faces_network(const struct endpoint *bound);
