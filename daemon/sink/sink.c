// The list of the kinds of sink, and what opening any of them has in common.
#include "daemon/sink/sink.h"

#include "dsp/base/memory.h"

extern const struct sink_kind FILE_SINK, ZMQ_SINK, UDP_SINK, RECORDER_SINK;
// `file` comes first, since the tool writes files whatever destinations the configuration names.
static const struct sink_kind *const KINDS[] = {&FILE_SINK, &ZMQ_SINK, &UDP_SINK, &RECORDER_SINK,
                                                NULL};

static const struct sink_kind *kind_for(const struct sink_settings *settings)
{
    const struct sink_kind *const *kind = KINDS;
    while (*kind && !(*kind)->destination(settings))
        kind++;
    return *kind;
}

const char *sink_destination(const struct sink_settings *settings)
{
    const struct sink_kind *kind = kind_for(settings);
    return kind ? kind->destination(settings) : NULL;
}

struct sink *sink_open(const struct sink_settings *settings, const struct encoder_settings *encoder,
                       void *zmq_context, struct error *error)
{
    const struct sink_kind *kind = kind_for(settings);
    if (!kind) {
        error_set(error, "an output has no destination");
        return NULL;
    }
    struct sink *sink = allocate_aligned(kind->size, error);
    if (!sink)
        return NULL;
    *sink = (struct sink){kind, *settings, *encoder, .zmq_context = zmq_context};
    delivery_init(&sink->delivery, kind->destination(&sink->settings), kind->when_behind);
    if (!kind->open || kind->open(sink, error))
        return sink;
    sink_close(sink);
    return NULL;
}

void sink_close(struct sink *sink)
{
    if (sink->kind->close)
        sink->kind->close(sink);
    else
        free(sink);
}
