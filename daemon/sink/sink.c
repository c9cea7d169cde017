#include "daemon/sink/sink.h"

#include "dsp/base/memory.h"

void *sink_allocate(size_t bytes, const struct sink_kind *kind, struct sink_request settings,
                    struct error *error)
{
    struct sink *sink = allocate_aligned(bytes, error);
    if (!sink)
        return NULL;
    sink->kind = kind;
    sink->timeline = settings.timeline;
    sink_take_settings(sink, settings);
    delivery_init(&sink->delivery, sink_destination(&sink->output), kind->when_behind);
    return sink;
}

void sink_take_settings(struct sink *sink, struct sink_request settings)
{
    sink->encoder = settings.encoder;
    sink->output = *settings.output;
    if (sink->socket)
        message_socket_take_peers(sink->socket, &sink->output.keys.peers);
}
