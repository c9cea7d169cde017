#include "daemon/outlet/outlet_set.h"

#include <zmq.h>

#include "daemon/common/clock.h"
#include "daemon/outlet/publisher.h"
#include "daemon/outlet/recorder.h"
#include "daemon/outlet/udp_sender.h"
#include "dsp/memory.h"

enum {
    // At some 3000 messages a second each, this many leave an I/O thread mostly idle.
    PUBLISHERS_PER_IO_THREAD = 4,
};
static const double STOP_WAIT_S = 0.3; // its share of the two seconds that stopping may take

static bool is_published(const struct output_config *output)
{
    return output->endpoint.transport == TRANSPORT_TCP ||
           output->endpoint.transport == TRANSPORT_IPC;
}

static bool prepare(struct outlet_set *set, struct error *error)
{
    size_t outputs = 0;
    int publishers = 0;
    for (size_t index = 0; index < set->settings->channel_count; index++) {
        const struct channel_config *channel = &set->settings->channels[index];
        set->first_of_channel[index] = outputs;
        outputs += channel->output_count;
        for (size_t position = 0; position < channel->output_count; position++)
            publishers += is_published(&channel->outputs[position]);
    }
    void *context = set->owner.context = zmq_ctx_new();
    if (!context ||
        zmq_ctx_set(context, ZMQ_IO_THREADS, 1 + (publishers - 1) / PUBLISHERS_PER_IO_THREAD) != 0)
        return message_socket_failure(error, "open a ZeroMQ socket");
    set->statuses = allocate_aligned(outputs * sizeof *set->statuses, error);
    return set->statuses != NULL;
}

static struct outlet *open_outlet(const struct outlet_set *set, struct outlet_settings settings,
                                  struct error *error)
{
    if (is_published(settings.output))
        return publisher_open(settings, set->owner.context, error);
    return settings.output->endpoint.transport == TRANSPORT_UDP ? udp_sender_open(settings, error)
                                                                : recorder_open(settings, error);
}

bool outlet_set_open(struct outlet_set *set, const struct settings *settings,
                     struct timeline *timeline, struct error *error)
{
    set->settings = settings;
    if (!prepare(set, error))
        return false;
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        for (size_t position = 0; position < channel->output_count; position++) {
            const struct outlet_settings own = {channel, &channel->outputs[position], timeline};
            set->outlets[set->count] = open_outlet(set, own, error);
            if (!set->outlets[set->count])
                return false;
            set->count++;
        }
    }
    return true;
}

struct message_sink outlet_set_sink(void *context, size_t channel, size_t output)
{
    const struct outlet_set *set = context;
    struct outlet *outlet = set->outlets[set->first_of_channel[channel] + output];
    const enum transport transport = outlet->settings.output->endpoint.transport;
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
        outlet_read_status(set->outlets[index], &set->statuses[index]);
    for (size_t index = 0; index < status->channel_count; index++) {
        status->channels[index].outputs = &set->statuses[set->first_of_channel[index]];
        status->channels[index].output_count = set->settings->channels[index].output_count;
    }
}

void outlet_set_stop(struct outlet_set *set)
{
    const double deadline_s = clock_now_s() + STOP_WAIT_S;
    for (size_t index = 0; index < set->count; index++)
        if (set->outlets[index]->kind->stop)
            set->outlets[index]->kind->stop(set->outlets[index], deadline_s);
}

void outlet_set_close(struct outlet_set *set)
{
    message_socket_close(&set->owner);
    for (size_t index = 0; index < set->count; index++)
        set->outlets[index]->kind->destroy(set->outlets[index]);
    free(set->statuses);
}
