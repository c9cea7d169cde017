// Opens a generation's parts, or shares them with the running one; and hands over and ends them.
#include "daemon/pcmfmd/generation.h"

#include "daemon/base/clock.h"
#include "daemon/base/thread.h"
#include "daemon/config/compare.h"
#include "daemon/pcmfmd/status_server.h"
#include "daemon/pcmfmd/workers.h"
#include "dsp/base/numbers.h"

// For recordings to be written out: this step's share of the two seconds that stopping may take.
static const double SETTLING_S = 0.3;
// For a closed socket's port to come free, which as a rule takes a millisecond. The input's buffer
// fills meanwhile, so this is well within its default length.
static const double FREEING_S = 0.25;
// Below the MemoryMax of the systemd units, so that a reload is refused and not killed.
static const double RELOADING_MEMORY_SHARE = 0.75;

size_t generation_find_input(const struct generation *other, const struct generation *generation,
                             size_t position)
{
    return settings_find_same_input(&other->settings, &generation->settings.inputs[position]);
}

static const struct live_input *same_input(const struct generation *other,
                                           const struct generation *generation, size_t position)
{
    return &other->inputs[generation_find_input(other, generation, position)];
}

static bool open_status_socket(struct generation *generation, const struct generation *running,
                               struct error *error)
{
    const struct settings *settings = &generation->settings;
    const struct socket_address address = {settings->status_endpoint, ATTACH_BIND,
                                           settings->status_keys};
    if (address.endpoint.transport == TRANSPORT_NONE)
        return true;
    const bool can_stay =
        running->status_socket && message_socket_can_serve(running->status_socket, &address);
    generation->status_socket =
        can_stay ? running->status_socket : status_server_open(&address, error);
    return generation->status_socket != NULL;
}

static bool open_monitor(struct generation *generation, const struct generation *running,
                         struct error *error)
{
    const struct endpoint *wanted = &generation->settings.monitor_endpoint;
    const struct endpoint *present = monitor_listens_on(running->monitor);
    if (wanted->transport == TRANSPORT_NONE)
        return true;
    const bool can_stay = present && strcmp(present->text, wanted->text) == 0;
    generation->monitor = can_stay ? running->monitor : monitor_create(wanted, error);
    return generation->monitor != NULL;
}

static double buffers_bytes(const struct settings *settings)
{
    double bytes = 0;
    for (size_t input = 0; input < settings->input_count; input++)
        bytes += live_input_buffer_bytes(&settings->inputs[input].config);
    return bytes;
}

static bool open_inputs(struct generation *generation, const struct generation *running,
                        struct stop_signal stop, struct error *error)
{
    const struct settings *settings = &generation->settings;
    const double both_bytes = buffers_bytes(settings) + buffers_bytes(&running->settings);
    if (both_bytes > RELOADING_MEMORY_SHARE * machine_memory_bytes())
        return error_set(error,
                         "the old and the new input buffer together are %.1f GB, over %.0f %% of "
                         "this machine's memory; restart instead, or lower input.buffer_ms",
                         both_bytes / 1e9, 100 * RELOADING_MEMORY_SHARE);
    for (size_t position = 0; position < settings->input_count; position++) {
        struct live_input *input = &generation->inputs[position];
        if (!live_input_open(input, same_input(running, generation, position), settings, position,
                             stop, error))
            return false;
        generation->timelines[position] = input->stream->timeline;
    }
    return true;
}

// A GPU then fetches the samples by itself. From other memory, the receiver's thread must first
// copy them, which takes a sixth of its time at 250 MS/s. The set is that of `owner`.
static void pin_rings(struct generation *generation, const struct generation *owner)
{
    for (size_t index = 0; index < owner->pipelines.count; index++) {
        const struct pipeline *pipeline = owner->pipelines.pipelines[index];
        const struct channel *channel = pipeline->channels[0];
        struct live_input *input =
            &generation
                 ->inputs[generation_find_input(generation, owner, channel->config->inputs[0])];
        if (input->ring && !input->is_ring_pinned && !channel->diversity &&
            pipeline->backend.placement == PLACEMENT_WHOLE_GPU)
            input->is_ring_pinned =
                cuda_pin(ring_memory(input->ring),
                         ring_capacity(input->ring) * input_sample_bytes(input->config),
                         (int)channel->config->detector.device);
    }
}

static void list_socket(struct generation *generation, struct message_socket *socket)
{
    if (socket)
        generation->sockets[generation->socket_count++] = socket;
}

static bool is_bound_by(const struct generation *running, const struct endpoint *endpoint)
{
    struct message_socket *const *sockets = running->sockets;
    for (size_t index = 0; index < running->socket_count; index++)
        if (sockets[index]->is_attached && sockets[index]->address.attachment == ATTACH_BIND &&
            endpoint_clashes(&sockets[index]->address.endpoint, endpoint, ATTACH_BIND))
            return true;
    const struct endpoint *served = monitor_listens_on(running->monitor);
    return served && endpoint_clashes(served, endpoint, ATTACH_BIND);
}

// Lists the sockets and binds them. Binding now lets a port that is in use refuse the reload. An
// address that `running` holds must wait for the take-over. So must a socket that connects, or it
// would take messages from the old one.
static bool bind_free_addresses(struct generation *generation, const struct generation *running,
                                struct error *error)
{
    for (size_t index = 0; index < generation->sinks.count; index++)
        list_socket(generation, generation->sinks.sinks[index]->socket);
    list_socket(generation, generation->status_socket);
    for (size_t input = 0; input < generation->settings.input_count; input++)
        list_socket(generation, generation->inputs[input].source->socket);

    struct message_socket *const *sockets = generation->sockets;
    for (size_t index = 0; index < generation->socket_count; index++)
        if (sockets[index]->address.attachment == ATTACH_BIND &&
            !is_bound_by(running, &sockets[index]->address.endpoint) &&
            !message_socket_attach(sockets[index], error))
            return false;
    return !generation->monitor || is_bound_by(running, &generation->settings.monitor_endpoint) ||
           monitor_listen(generation->monitor, 0, error);
}

bool generation_open(struct generation *generation, const struct generation *running,
                     const struct service_resources *resources, struct opening_hook hook,
                     struct error *error)
{
    const struct settings *settings = &generation->settings;
    if (!sink_set_open(&generation->sinks, settings, &running->sinks, resources->zmq_context,
                       error) ||
        !open_inputs(generation, running, resources->stop, error))
        return false;
    const struct output_routing outputs =
        sink_set_outputs(&generation->sinks, generation->timelines);
    double rate_hz = 0;
    for (size_t input = 0; input < settings->input_count; input++)
        rate_hz = fmax(rate_hz, settings->inputs[input].config.sample_rate_hz);
    const struct pipeline_options options = {.gpu_block_samples =
                                                 workers_gpu_block_samples(rate_hz),
                                             .threads = {count_cores(), .is_paced = true},
                                             .hook = hook};
    if (!pipeline_set_open(&generation->pipelines, &running->pipelines, settings, &outputs, options,
                           error))
        return false;
    if (!running->pipelines.failed) { // see live_input_close
        pin_rings(generation, generation);
        pin_rings(generation, running);
    }
    return open_status_socket(generation, running, error) &&
           open_monitor(generation, running, error) &&
           bind_free_addresses(generation, running, error);
}

bool generation_take_over(struct generation *generation, struct generation *running,
                          const uint64_t *next_samples, struct error *error)
{
    const struct output_routing outputs =
        sink_set_outputs(&generation->sinks, generation->timelines);
    pipeline_set_take_over(&generation->pipelines, &running->pipelines, &outputs, next_samples);
    sink_set_take_over(&generation->sinks);
    for (size_t input = 0; input < generation->settings.input_count; input++) {
        const struct hint_tracker *earlier = same_input(running, generation, input)->hint_tracker;
        if (earlier)
            hint_tracker_take_over(generation->inputs[input].hint_tracker, earlier);
    }
    if (generation->status_socket)
        message_socket_take_peers(generation->status_socket,
                                  &generation->settings.status_keys.peers);
    if (generation->monitor)
        monitor_take_settings(generation->monitor, &generation->settings);
    generation_hang_up(running, generation);

    struct message_socket *const *sockets = generation->sockets;
    const double deadline_s = clock_now_s() + FREEING_S;
    bool are_attached = true;
    for (size_t index = 0; index < generation->socket_count; index++)
        are_attached &= sockets[index]->is_attached ||
                        message_socket_attach_in_place(sockets[index], deadline_s, error);
    return (!generation->monitor || monitor_listen(generation->monitor, deadline_s, error)) &&
           are_attached;
}

void generation_hang_up(struct generation *generation, const struct generation *kept)
{
    sink_set_hang_up(&generation->sinks, &kept->sinks);
    for (size_t input = 0; input < generation->settings.input_count; input++)
        live_input_hang_up(&generation->inputs[input], same_input(kept, generation, input));
    if (generation->status_socket != kept->status_socket)
        status_server_close(generation->status_socket);
    if (generation->monitor != kept->monitor)
        monitor_destroy(generation->monitor);
    generation->socket_count = 0;
    generation->monitor = NULL;
    generation->status_socket = NULL;
}

void generation_settle(struct generation *generation, const struct generation *kept)
{
    const double deadline_s = clock_now_s() + SETTLING_S;
    for (size_t input = 0; input < generation->settings.input_count; input++)
        live_input_settle(&generation->inputs[input], same_input(kept, generation, input),
                          deadline_s);
    sink_set_settle(&generation->sinks, &kept->sinks, deadline_s);
}

void generation_close(struct generation *generation, const struct generation *kept)
{
    sink_set_close(&generation->sinks, &kept->sinks);
    for (size_t input = 0; input < generation->settings.input_count; input++)
        live_input_close(&generation->inputs[input], same_input(kept, generation, input),
                         generation->pipelines.failed || kept->pipelines.failed);
    pipeline_set_close(&generation->pipelines);
}
