#include "daemon/sink/sink.h"

#include "dsp/base/memory.h"

void *outlet_allocate(size_t bytes, const struct outlet_kind *kind, struct outlet_settings settings,
                      struct error *error)
{
    struct outlet *outlet = allocate_aligned(bytes, error);
    if (!outlet)
        return NULL;
    outlet->kind = kind;
    outlet->timeline = settings.timeline;
    outlet_take_settings(outlet, settings);
    delivery_init(&outlet->delivery, output_destination(&outlet->output), kind->when_behind);
    return outlet;
}

void outlet_take_settings(struct outlet *outlet, struct outlet_settings settings)
{
    memcpy(outlet->channel, settings.channel->name, sizeof outlet->channel);
    outlet->output = *settings.output;
    if (outlet->socket)
        message_socket_take_peers(outlet->socket, &outlet->output.keys.peers);
}

struct output_status outlet_read_status(struct outlet *outlet)
{
    struct output_status status = delivery_read(&outlet->delivery);
    status.format = choice_name(OUTPUT_CHOICES, (int)outlet->output.format);
    return status;
}
