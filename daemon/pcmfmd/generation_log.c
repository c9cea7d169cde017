// Writes the log's lines about a generation. None of them waits for a log that is not being read.
#include "daemon/pcmfmd/generation_log.h"

#include <inttypes.h>

#include "daemon/base/log.h"

static struct phrase describe_outputs(const struct channel_config *channel)
{
    struct phrase outputs = {""};
    phrase_append(&outputs, "%.12g bit/s", channel->signal.bit_rate_hz);
    for (size_t position = 0; position < channel->output_count; position++)
        phrase_append(&outputs, "%s %s", position > 0 ? "," : " to",
                      sink_destination(&channel->outputs[position].sink));
    return outputs;
}

void generation_log_channels(const struct generation *generation)
{
    for (size_t index = 0; index < generation->settings.channel_count; index++) {
        const struct channel_config *channel = &generation->settings.channels[index];
        const struct pipeline *pipeline = generation->pipelines.of_channel[index];
        if (pipeline && channel->is_listed)
            log_if_room("%s: %s; back end: %s", channel->name, describe_outputs(channel).text,
                        pipeline->backend.choice.text);
        else if (pipeline)
            log_if_room("back end: %s", pipeline->backend.choice.text);
    }
}

// Gives the monitor's address, and warns of anything that other hosts can reach without a key.
static void log_listeners(const struct generation *generation)
{
    for (size_t index = 0; index < generation->socket_count; index++) {
        const struct socket_address *address = &generation->sockets[index]->address;
        if (address->attachment == ATTACH_BIND && endpoint_faces_network(&address->endpoint) &&
            !socket_keys_are_set(&address->keys))
            log_if_room("warning: %s is open to the network without CURVE keys; bind it to "
                        "127.0.0.1, or give it a secret_key and peer_keys",
                        address->endpoint.text);
    }
    const struct endpoint *served = monitor_listens_on(generation->monitor);
    if (served && endpoint_faces_network(served))
        log_if_room("warning: the monitor on %s is open to the network, without a password or "
                    "encryption",
                    served->text);
    else if (served)
        log_if_room("monitor: http://%s/", served->text);
}

static struct sanitized_text describe_input(const struct input_config *input)
{
    struct sanitized_text text;
    snprintf(text.text, sizeof text.text, "%s at %.12g %s from %s",
             choice_name(INPUT_FORMAT_CHOICES, (int)input->format), input->sample_rate_hz,
             format_is_of_bits(input->format) ? "bit/s" : "Hz", input->endpoint.text);
    return text;
}

void generation_log_start(const struct generation *generation, const char *event)
{
    log_listeners(generation);
    const struct settings *settings = &generation->settings;
    struct phrase outputs = describe_outputs(settings->channels);
    if (settings->channel_count > 1)
        snprintf(outputs.text, sizeof outputs.text, "%zu channels", settings->channel_count);
    if (settings->input_count == 1) {
        log_if_room("%s: %s, %s", event, describe_input(&settings->input).text, outputs.text);
        return;
    }
    for (size_t input = 0; input < settings->input_count; input++)
        log_if_room("input %s: %s", settings->inputs[input].name,
                    describe_input(&settings->inputs[input].config).text);
    log_if_room("%s: %zu inputs, %s", event, settings->input_count, outputs.text);
}

void generation_log_losses(struct generation *generation, const struct generation *successor)
{
    for (size_t index = 0; index < generation->sinks.count; index++) {
        struct sink *sink = generation->sinks.sinks[index];
        const struct output_place place = generation->sinks.places[index];
        const uint64_t bytes = delivery_read(&sink->delivery).dropped_bytes;
        if (bytes > 0 && !sink_set_has(&successor->sinks, sink))
            log_if_room("%s: output %zu: %" PRIu64 " bytes dropped in all", place.channel->name,
                        place.position, bytes);
    }
    for (size_t input = 0; input < generation->settings.input_count; input++) {
        struct sample_recorder *recorder = generation->inputs[input].recorder;
        if (!recorder ||
            recorder ==
                successor->inputs[generation_find_input(successor, generation, input)].recorder)
            continue;
        const uint64_t bytes = sample_recorder_read_status(recorder).dropped_bytes;
        if (bytes > 0)
            log_if_room("%s: recording: %" PRIu64 " bytes dropped in all",
                        status_name_input(generation->settings.inputs[input].name).text, bytes);
    }
}

void generation_log_totals(const struct status *status, struct run_totals totals)
{
    for (size_t index = 0; index < status->channel_count; index++) {
        const struct channel_status *channel = &status->channels[index];
        totals.bits += channel->bits;
        totals.locked_bits += channel->locked_bits;
        if (status->channel_count > 1)
            log_if_room("%s: %" PRIu64 " bits out, %" PRIu64 " in lock", channel->name,
                        channel->bits, channel->locked_bits);
    }
    for (const struct input_status *input = status->inputs;
         input < status->inputs + status->input_count; input++) {
        const struct stream_counts *counts = &input->stream.counts;
        totals.samples += input->samples;
        totals.dropped_samples += input->dropped_samples;
        if (counts->lost_in_transit_samples + counts->lost_in_radio_samples > 0)
            log_if_room("%s: %" PRIu64 " samples lost on the way here in all, and %" PRIu64
                        " in the radio",
                        status_name_input(input->name).text, counts->lost_in_transit_samples,
                        counts->lost_in_radio_samples);
    }
    log_if_room("stopped: %" PRIu64 " samples in, %" PRIu64 " dropped; %" PRIu64
                " bits out, %" PRIu64 " in lock",
                totals.samples, totals.dropped_samples, totals.bits, totals.locked_bits);
}
