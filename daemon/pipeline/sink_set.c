// Opens a sink for each output, or takes it from the set that is running.
#include "daemon/pipeline/sink_set.h"

#include <zmq.h>

#include "daemon/config/compare.h"
#include "dsp/base/memory.h"

enum {
    // At some 3000 messages a second each, this many leave an I/O thread mostly idle.
    PUBLISHERS_PER_IO_THREAD = 4,
    // Those of two sets, and as many again that still linger.
    MAX_PUBLISHERS = 4 * MAX_SINKS,
};

void *sink_set_open_context(const struct settings *settings, struct error *error)
{
    int publishers = 0;
    for (size_t index = 0; index < settings->channel_count; index++)
        for (size_t position = 0; position < settings->channels[index].output_count; position++)
            publishers +=
                is_zmq_endpoint(&settings->channels[index].outputs[position].sink.endpoint);
    void *context = zmq_ctx_new();
    if (!context) {
        message_socket_failure(error, "open a ZeroMQ socket");
        return NULL;
    }
    zmq_ctx_set(context, ZMQ_IO_THREADS, 1 + (publishers - 1) / PUBLISHERS_PER_IO_THREAD);
    zmq_ctx_set(context, ZMQ_MAX_SOCKETS, MAX_PUBLISHERS);
    return context;
}

bool sink_set_has(const struct sink_set *set, const struct sink *sink)
{
    for (size_t index = 0; set && index < set->count; index++)
        if (set->sinks[index] == sink)
            return true;
    return false;
}

static const struct output_config *output_at(struct output_place place)
{
    return &place.channel->outputs[place.position];
}

// A socket stays open for its subscribers' sake, whatever is sent on it. Any other sink stays only
// if its messages go on unchanged, since a file holds one run of bits.
static struct sink *find_running_sink(const struct sink_set *set, const struct sink_set *running,
                                      struct output_place wanted)
{
    if (!running || running->count == 0)
        return NULL;
    const struct socket_address address = sink_address(&output_at(wanted)->sink);
    const struct channel_config *same_channel =
        settings_find_same_channel(running->settings, set->settings, wanted.channel);
    for (size_t index = 0; index < running->count; index++) {
        struct sink *sink = running->sinks[index];
        const struct output_place place = running->places[index];
        const bool can_stay = sink->socket ? message_socket_can_serve(sink->socket, &address)
                                           : place.channel == same_channel &&
                                                 outputs_match(output_at(place), output_at(wanted));
        if (can_stay && !sink_set_has(set, sink))
            return sink;
    }
    return NULL;
}

static bool add_sink(struct sink_set *set, const struct sink_set *running,
                     struct output_place place, void *zmq_context, struct error *error)
{
    const struct encoder_settings encoder = settings_for_encoder(place.channel, place.position);
    struct sink *sink = find_running_sink(set, running, place);
    if (!sink && !(sink = sink_open(&output_at(place)->sink, &encoder, zmq_context, error)))
        return false;
    set->places[set->count] = place;
    set->sinks[set->count++] = sink;
    return true;
}

bool sink_set_open(struct sink_set *set, const struct settings *settings,
                   const struct sink_set *running, void *zmq_context, struct error *error)
{
    set->settings = settings;
    for (size_t index = 0; index < settings->channel_count; index++) {
        set->first_of_channel[index] = set->count;
        struct output_place place = {.channel = &settings->channels[index]};
        for (; place.position < place.channel->output_count; place.position++)
            if (!add_sink(set, running, place, zmq_context, error))
                return false;
    }
    set->statuses = allocate_aligned(set->count * sizeof *set->statuses, error);
    return set->statuses != NULL;
}

void sink_set_take_over(struct sink_set *set)
{
    for (size_t index = 0; index < set->count; index++) {
        struct sink *sink = set->sinks[index];
        const struct output_place place = set->places[index];
        if (!sink->socket) // its settings are the same, and its thread may be reading them
            continue;
        sink->settings = output_at(place)->sink;
        sink->encoder = settings_for_encoder(place.channel, place.position);
        message_socket_take_peers(sink->socket, &sink->settings.keys.peers);
    }
}

static struct message_sink sink_of(void *context, size_t channel, size_t output)
{
    const struct sink_set *set = context;
    struct sink *sink = set->sinks[set->first_of_channel[channel] + output];
    const struct sink_kind *kind = sink->kind;
    return (struct message_sink){kind->write, sink, kind->message_bytes, kind->is_byte_stream};
}

struct output_routing sink_set_outputs(struct sink_set *set, struct timeline *const *timelines)
{
    return (struct output_routing){timelines, sink_of, set};
}

void sink_set_read_status(struct sink_set *set, struct status *status)
{
    for (size_t index = 0; index < set->count; index++) {
        set->statuses[index] = delivery_read(&set->sinks[index]->delivery);
        set->statuses[index].format =
            choice_name(OUTPUT_CHOICES, (int)set->sinks[index]->encoder.format);
    }
    for (size_t index = 0; index < set->settings->channel_count; index++) {
        status->channels[index].outputs = &set->statuses[set->first_of_channel[index]];
        status->channels[index].output_count = set->settings->channels[index].output_count;
    }
}

void sink_set_hang_up(struct sink_set *set, const struct sink_set *kept)
{
    for (struct sink **each = set->sinks; each < set->sinks + set->count; each++)
        if ((*each)->kind->hang_up && !sink_set_has(kept, *each))
            (*each)->kind->hang_up(*each);
}

void sink_set_settle(struct sink_set *set, const struct sink_set *kept, double deadline_s)
{
    for (struct sink **each = set->sinks; each < set->sinks + set->count; each++)
        if ((*each)->kind->settle && !sink_set_has(kept, *each))
            (*each)->kind->settle(*each, deadline_s);
}

void sink_set_close(struct sink_set *set, const struct sink_set *kept)
{
    for (struct sink **each = set->sinks; each < set->sinks + set->count; each++)
        if (!sink_set_has(kept, *each))
            sink_close(*each);
    free(set->statuses);
}
