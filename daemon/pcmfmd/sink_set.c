#include "daemon/pcmfmd/sink_set.h"

#include <zmq.h>

#include "daemon/config/compare.h"
#include "daemon/sink/recorder.h"
#include "daemon/sink/udp_sink.h"
#include "daemon/sink/zmq_sink.h"
#include "dsp/base/memory.h"

enum {
    // At some 3000 messages a second each, this many leave an I/O thread mostly idle.
    PUBLISHERS_PER_IO_THREAD = 4,
    // Those of two sets, and as many again that still linger.
    MOST_PUBLISHERS = 4 * MAX_CHANNELS * MAX_OUTPUTS,
};

static bool is_published(const struct sink_settings *output)
{
    return output->endpoint.transport == TRANSPORT_TCP ||
           output->endpoint.transport == TRANSPORT_IPC;
}

void *sink_set_open_context(const struct settings *settings, struct error *error)
{
    int publishers = 0;
    for (size_t index = 0; index < settings->channel_count; index++)
        for (size_t position = 0; position < settings->channels[index].output_count; position++)
            publishers += is_published(&settings->channels[index].outputs[position].sink);
    void *context = zmq_ctx_new();
    if (!context) {
        message_socket_failure(error, "open a ZeroMQ socket");
        return NULL;
    }
    zmq_ctx_set(context, ZMQ_IO_THREADS, 1 + (publishers - 1) / PUBLISHERS_PER_IO_THREAD);
    zmq_ctx_set(context, ZMQ_MAX_SOCKETS, MOST_PUBLISHERS);
    return context;
}

bool sink_set_has(const struct sink_set *set, const struct sink *sink)
{
    for (size_t index = 0; index < set->count; index++)
        if (set->sinks[index] == sink)
            return true;
    return false;
}

// A socket stays for its subscribers' sake, whatever is sent on it. A file holds one run of bits.
static bool can_stay(const struct sink *sink, struct sink_request wanted, bool is_output_same)
{
    if (sink->socket) {
        const struct socket_address address = sink_address(wanted.output);
        return message_socket_can_serve(sink->socket, &address);
    }
    return is_output_same;
}

static struct sink *find_sink(const struct sink_set *set, const struct sink_set *running,
                              const struct channel_config *channel,
                              const struct output_config *output, struct sink_request wanted)
{
    if (running->count == 0)
        return NULL;
    const struct channel_config *same =
        settings_find_same_channel(running->settings, set->settings, channel);
    struct sink *const *sink = running->sinks;
    for (size_t index = 0; index < running->settings->channel_count; index++) {
        const struct channel_config *other = &running->settings->channels[index];
        for (size_t position = 0; position < other->output_count; position++, sink++)
            if (can_stay(*sink, wanted,
                         other == same && outputs_match(&other->outputs[position], output)) &&
                !sink_set_has(set, *sink))
                return *sink;
    }
    return NULL;
}

static struct sink *open_sink(struct sink_request settings, void *context, struct error *error)
{
    if (is_published(settings.output))
        return publisher_open(settings, context, error);
    return settings.output->endpoint.transport == TRANSPORT_UDP ? udp_sender_open(settings, error)
                                                                : recorder_open(settings, error);
}

bool sink_set_open(struct sink_set *set, const struct settings *settings,
                   const struct sink_set *running, void *context, struct timeline *timeline,
                   struct error *error)
{
    set->settings = settings;
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        set->first_of_channel[index] = set->count;
        for (size_t position = 0; position < channel->output_count; position++) {
            const struct sink_request wanted = {&channel->outputs[position].sink,
                                                settings_for_encoder(channel, position), timeline};
            struct sink *sink =
                find_sink(set, running, channel, &channel->outputs[position], wanted);
            if (!sink && !(sink = open_sink(wanted, context, error)))
                return false;
            set->sinks[set->count++] = sink;
        }
    }
    set->statuses = allocate_aligned(set->count * sizeof *set->statuses, error);
    return set->statuses != NULL;
}

void sink_set_take_over(struct sink_set *set)
{
    struct sink **sink = set->sinks;
    for (size_t index = 0; index < set->settings->channel_count; index++) {
        const struct channel_config *channel = &set->settings->channels[index];
        for (size_t position = 0; position < channel->output_count; position++, sink++)
            if ((*sink)->socket) // the others' are the same
                sink_take_settings(*sink,
                                   (struct sink_request){&channel->outputs[position].sink,
                                                         settings_for_encoder(channel, position),
                                                         (*sink)->timeline});
    }
}

struct message_sink sink_set_sink(void *context, size_t channel, size_t output)
{
    const struct sink_set *set = context;
    struct sink *sink = set->sinks[set->first_of_channel[channel] + output];
    const enum transport transport = sink->output.endpoint.transport;
    return (struct message_sink){
        .write = sink->kind->write,
        .context = sink,
        .most_bytes = transport == TRANSPORT_UDP ? UDP_MESSAGE_BYTES : USUAL_MESSAGE_BYTES,
        .is_byte_stream = transport == TRANSPORT_NONE,
    };
}

void sink_set_read_status(struct sink_set *set, struct status *status)
{
    for (size_t index = 0; index < set->count; index++) {
        set->statuses[index] = delivery_read(&set->sinks[index]->delivery);
        set->statuses[index].format =
            choice_name(OUTPUT_CHOICES, (int)set->sinks[index]->encoder.format);
    }
    for (size_t index = 0; index < status->channel_count; index++) {
        status->channels[index].outputs = &set->statuses[set->first_of_channel[index]];
        status->channels[index].output_count = set->settings->channels[index].output_count;
    }
}

void sink_set_hang_up(struct sink_set *set, const struct sink_set *spared)
{
    for (struct sink **each = set->sinks; each < set->sinks + set->count; each++)
        if ((*each)->kind->hang_up && !sink_set_has(spared, *each))
            (*each)->kind->hang_up(*each);
}

void sink_set_settle(struct sink_set *set, const struct sink_set *spared, double deadline_s)
{
    for (struct sink **each = set->sinks; each < set->sinks + set->count; each++)
        if ((*each)->kind->settle && !sink_set_has(spared, *each))
            (*each)->kind->settle(*each, deadline_s);
}

void sink_set_close(struct sink_set *set, const struct sink_set *spared)
{
    for (struct sink **each = set->sinks; each < set->sinks + set->count; each++)
        if (!sink_set_has(spared, *each))
            (*each)->kind->destroy(*each);
    free(set->statuses);
}
