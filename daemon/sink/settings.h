// The settings of a destination: the keys of an `output` group that say where its messages go.
#pragma once

#include "daemon/base/endpoint.h"
#include "daemon/base/field.h"
#include "daemon/net/message_socket.h"

#define CHANNEL_MARK "{channel}"
#define UTC_MARK     "{utc}"

struct sink_settings {
    struct endpoint endpoint;
    struct socket_keys keys;
    struct path file;
    bool has_header;
    struct optional_number rollover_s;
};

static inline const char *sink_destination(const struct sink_settings *settings)
{
    return settings->file.text[0] ? settings->file.text : settings->endpoint.text;
}

static inline struct socket_address sink_address(const struct sink_settings *settings)
{
    return (struct socket_address){settings->endpoint, ATTACH_BIND, settings->keys};
}
