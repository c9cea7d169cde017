// The list of the kinds of sink, and what opening any of them has in common.
#include "daemon/sink/sink.h"

#include "dsp/base/memory.h"

extern const struct sink_kind FILE_SINK, ZMQ_SINK, UDP_SINK, RECORDER_SINK;
// `file` comes first, since the tool writes files whatever destinations the configuration names.
static const struct sink_kind *const KINDS[] = {&FILE_SINK, &ZMQ_SINK, &UDP_SINK, &RECORDER_SINK,
                                                NULL};

struct sink *sink_open(const struct sink_settings *settings, const struct encoder_settings *encoder,
                       struct sink_resources resources, struct error *error)
{
    const struct sink common = {.settings = *settings, .encoder = *encoder, .resources = resources};
    const struct sink_kind *const *kind = KINDS;
    while (*kind && !(*kind)->accepts(&common))
        kind++;
    if (!*kind) {
        error_set(error, "an output has no destination");
        return NULL;
    }
    struct sink *sink = allocate_aligned((*kind)->size, error);
    if (!sink)
        return NULL;
    *sink = common;
    sink->kind = *kind;
    delivery_init(&sink->delivery, sink_destination(&sink->settings), sink->kind->when_behind);
    if (sink->kind->open(sink, error))
        return sink;
    sink->kind->close(sink);
    return NULL;
}

struct message_sink sink_for_encoder(struct sink *sink)
{
    const struct sink_kind *kind = sink->kind;
    return (struct message_sink){kind->write, sink, kind->message_bytes, kind->is_byte_stream};
}
