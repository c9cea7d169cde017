// The settings of a destination: the keys of an `output` group that say where its messages go.
#pragma once

#include "daemon/base/endpoint.h"
#include "daemon/base/field.h"
#include "daemon/net/message_socket.h"
#include "daemon/sink/file_series.h"

struct sink_settings {
    struct endpoint endpoint;
    struct socket_keys keys;
    bool has_header;  // a JSON frame goes before each ZeroMQ message
    struct path file; // a pattern, as in file_series.h
    struct optional_number rollover_s;
    // This has no key, and overrides the rest. The tool sets it, and opens and closes the file.
    struct output_file *tool_file;
};

// The destination as the user named it, or NULL if the settings suit no kind of sink.
const char *sink_destination(const struct sink_settings *settings);

static inline struct socket_address sink_address(const struct sink_settings *settings)
{
    return (struct socket_address){settings->endpoint, ATTACH_BIND, settings->keys};
}

static inline bool is_zmq_endpoint(const struct endpoint *endpoint)
{
    return endpoint->transport == TRANSPORT_TCP || endpoint->transport == TRANSPORT_IPC;
}
