#include "daemon/sink/sink_set.h"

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

static bool is_published(const struct output_config *output)
{
    return output->endpoint.transport == TRANSPORT_TCP ||
           output->endpoint.transport == TRANSPORT_IPC;
}

void *outlet_set_open_context(const struct settings *settings, struct error *error)
{
    int publishers = 0;
    for (size_t index = 0; index < settings->channel_count; index++)
        for (size_t position = 0; position < settings->channels[index].output_count; position++)
            publishers += is_published(&settings->channels[index].outputs[position]);
    void *context = zmq_ctx_new();
    if (!context) {
        message_socket_failure(error, "open a ZeroMQ socket");
        return NULL;
    }
    zmq_ctx_set(context, ZMQ_IO_THREADS, 1 + (publishers - 1) / PUBLISHERS_PER_IO_THREAD);
    zmq_ctx_set(context, ZMQ_MAX_SOCKETS, MOST_PUBLISHERS);
    return context;
}

bool outlet_set_has(const struct outlet_set *set, const struct outlet *outlet)
{
    for (size_t index = 0; index < set->count; index++)
        if (set->outlets[index] == outlet)
            return true;
    return false;
}

// A socket stays for its subscribers' sake, whatever is sent on it. A file holds one run of bits.
static bool can_stay(const struct outlet *outlet, struct outlet_settings wanted,
                     bool is_channel_same)
{
    if (outlet->socket) {
        const struct socket_address address = output_address(wanted.output);
        return message_socket_can_serve(outlet->socket, &address);
    }
    return is_channel_same && strcmp(outlet->channel, wanted.channel->name) == 0 &&
           outputs_match(&outlet->output, wanted.output);
}

static struct outlet *find_outlet(const struct outlet_set *set, const struct outlet_set *running,
                                  struct outlet_settings wanted)
{
    const bool is_channel_same =
        running->count > 0 &&
        settings_find_same_channel(running->settings, set->settings, wanted.channel);
    for (size_t index = 0; index < running->count; index++)
        if (can_stay(running->outlets[index], wanted, is_channel_same) &&
            !outlet_set_has(set, running->outlets[index]))
            return running->outlets[index];
    return NULL;
}

static struct outlet *open_outlet(struct outlet_settings settings, void *context,
                                  struct error *error)
{
    if (is_published(settings.output))
        return publisher_open(settings, context, error);
    return settings.output->endpoint.transport == TRANSPORT_UDP ? udp_sender_open(settings, error)
                                                                : recorder_open(settings, error);
}

bool outlet_set_open(struct outlet_set *set, const struct settings *settings,
                     const struct outlet_set *running, void *context, struct timeline *timeline,
                     struct error *error)
{
    set->settings = settings;
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        set->first_of_channel[index] = set->count;
        for (size_t position = 0; position < channel->output_count; position++) {
            const struct outlet_settings wanted = {channel, &channel->outputs[position], timeline};
            struct outlet *outlet = find_outlet(set, running, wanted);
            if (!outlet && !(outlet = open_outlet(wanted, context, error)))
                return false;
            set->outlets[set->count++] = outlet;
        }
    }
    set->statuses = allocate_aligned(set->count * sizeof *set->statuses, error);
    return set->statuses != NULL;
}

void outlet_set_take_over(struct outlet_set *set)
{
    struct outlet **outlet = set->outlets;
    for (size_t index = 0; index < set->settings->channel_count; index++) {
        const struct channel_config *channel = &set->settings->channels[index];
        for (size_t position = 0; position < channel->output_count; position++, outlet++)
            if ((*outlet)->socket) // the others' are the same
                outlet_take_settings(*outlet,
                                     (struct outlet_settings){channel, &channel->outputs[position],
                                                              (*outlet)->timeline});
    }
}

struct message_sink outlet_set_sink(void *context, size_t channel, size_t output)
{
    const struct outlet_set *set = context;
    struct outlet *outlet = set->outlets[set->first_of_channel[channel] + output];
    const enum transport transport = outlet->output.endpoint.transport;
    return (struct message_sink){
        .write = outlet->kind->write,
        .context = outlet,
        .most_bytes = transport == TRANSPORT_UDP ? UDP_MESSAGE_BYTES : USUAL_MESSAGE_BYTES,
        .is_byte_stream = transport == TRANSPORT_NONE,
    };
}

void outlet_set_read_status(struct outlet_set *set, struct status *status)
{
    for (size_t index = 0; index < set->count; index++)
        set->statuses[index] = outlet_read_status(set->outlets[index]);
    for (size_t index = 0; index < status->channel_count; index++) {
        status->channels[index].outputs = &set->statuses[set->first_of_channel[index]];
        status->channels[index].output_count = set->settings->channels[index].output_count;
    }
}

void outlet_set_hang_up(struct outlet_set *set, const struct outlet_set *spared)
{
    for (struct outlet **each = set->outlets; each < set->outlets + set->count; each++)
        if ((*each)->kind->hang_up && !outlet_set_has(spared, *each))
            (*each)->kind->hang_up(*each);
}

void outlet_set_settle(struct outlet_set *set, const struct outlet_set *spared, double deadline_s)
{
    for (struct outlet **each = set->outlets; each < set->outlets + set->count; each++)
        if ((*each)->kind->settle && !outlet_set_has(spared, *each))
            (*each)->kind->settle(*each, deadline_s);
}

void outlet_set_close(struct outlet_set *set, const struct outlet_set *spared)
{
    for (struct outlet **each = set->outlets; each < set->outlets + set->count; each++)
        if (!outlet_set_has(spared, *each))
            (*each)->kind->destroy(*each);
    free(set->statuses);
}
