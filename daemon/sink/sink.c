#include "daemon/sink/sink.h"

#include "dsp/base/memory.h"

void *sink_allocate(size_t bytes, const struct sink_kind *kind, struct sink_settings settings,
                    struct error *error)
{
    struct sink *sink = allocate_aligned(bytes, error);
    if (!sink)
        return NULL;
    sink->kind = kind;
    sink->timeline = settings.timeline;
    sink_take_settings(sink, settings);
    delivery_init(&sink->delivery, output_destination(&sink->output), kind->when_behind);
    return sink;
}

void sink_take_settings(struct sink *sink, struct sink_settings settings)
{
    memcpy(sink->channel, settings.channel->name, sizeof sink->channel);
    sink->output = *settings.output;
    if (sink->socket)
        message_socket_take_peers(sink->socket, &sink->output.keys.peers);
}

struct output_status sink_read_status(struct sink *sink)
{
    struct output_status status = delivery_read(&sink->delivery);
    status.format = choice_name(OUTPUT_CHOICES, (int)sink->output.format);
    return status;
}
