// Sums up a status, and shares one between threads.
#include "daemon/pipeline/status.h"

#include <math.h>

#include "daemon/pipeline/pipeline_set.h"

bool status_takes_input(const struct channel_status *channel, size_t input)
{
    for (size_t slot = 0; slot < channel->diversity.count; slot++)
        if (channel->diversity.branches[slot].input == input)
            return true;
    return channel->diversity.count == 0 && input == 0;
}

void status_view_input(const struct status *status, size_t input, struct status *view)
{
    view->uptime_s = status->uptime_s;
    view->reloads = NULL;
    view->hints = NULL;
    view->input_count = 1;
    view->input = status->inputs[input];
    view->channel_count = 0;
    for (size_t index = 0; index < status->channel_count; index++)
        if (status_takes_input(&status->channels[index], input))
            view->channels[view->channel_count++] = status->channels[index];
}

bool status_is_stalled(const struct status *status, const struct channel_status *channel)
{
    bool has_stalled = false;
    for (size_t input = 0; input < status->input_count; input++) {
        if (channel && !status_takes_input(channel, input))
            continue;
        if (status->inputs[input].state == INPUT_STREAMING)
            return false;
        has_stalled |= status->inputs[input].state == INPUT_STALLED;
    }
    return has_stalled;
}

double status_load(const struct status *status)
{
    double load = 0;
    for (size_t index = 0; index < status->channel_count; index++)
        load = fmax(load, status->channels[index].load);
    return load;
}

struct phrase status_name_input(const char *name)
{
    return name && name[0] ? phrase_format("input %s", name) : phrase_format("input");
}

struct phrase status_describe_link(const struct channel_status *channel)
{
    if (!channel->bit_rate_hz.is_set)
        return phrase_format("on another receiver's bits");
    if (!channel->mod_index.is_set) // as in a discriminator's audio
        return phrase_format("Eb/N0 %.1f dB, %.1f bit/s", text_round(channel->ebn0_db.value, 1),
                             channel->bit_rate_hz.value);
    return phrase_format("Eb/N0 %.1f dB, carrier %+.0f Hz, %.1f bit/s, h %.3f",
                         text_round(channel->ebn0_db.value, 1),
                         text_round(channel->frequency_offset_hz.value, 0),
                         channel->bit_rate_hz.value, channel->mod_index.value);
}

void shared_status_init(struct shared_status *shared, const struct pipeline_set *set)
{
    *shared = (struct shared_status){.lock = PTHREAD_MUTEX_INITIALIZER};
    shared->status.input_count = set->settings->input_count;
    for (size_t input = 0; input < set->settings->input_count; input++)
        shared->status.inputs[input].name = set->settings->inputs[input].name;
    for (size_t index = 0; index < set->count; index++) {
        shared->status.channel_count += set->pipelines[index]->channel_count;
        shared_status_update(shared, set->pipelines[index]);
    }
}

void shared_status_update(struct shared_status *shared, const struct pipeline *pipeline)
{
    pthread_mutex_lock(&shared->lock);
    pipeline_read_status(pipeline, METER_RECENT, &shared->status);
    pthread_mutex_unlock(&shared->lock);
}

struct status shared_status_read(struct shared_status *shared)
{
    pthread_mutex_lock(&shared->lock);
    const struct status status = shared->status;
    pthread_mutex_unlock(&shared->lock);
    return status;
}
