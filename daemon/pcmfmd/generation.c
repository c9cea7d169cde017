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

static bool open_source(struct generation *generation, const struct generation *running,
                        const struct service_resources *resources, struct error *error)
{
    const struct input_config *input = &generation->settings.input;
    generation->source = source_can_serve(running->source, input)
                             ? running->source
                             : source_open(input, resources->stop, error);
    return generation->source != NULL;
}

static bool open_recorder(struct generation *generation, const struct generation *running,
                          const struct service_resources *resources, struct error *error)
{
    const struct input_config *input = &generation->settings.input;
    if (input->record.text[0] == '\0')
        return true;
    generation->recorder = settings_record_alike(&generation->settings, &running->settings)
                               ? running->recorder
                               : sample_recorder_open(input, resources->timeline, error);
    return generation->recorder != NULL;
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

static double buffer_samples(const struct input_config *input)
{
    // From a slow radio, one message can last longer than the buffer, and `sub` would drop a part
    // of each. This is twice the most that GNU Radio sends at once in cf32.
    const double fewest = input->socket == INPUT_SUB ? 16384 : 0;
    return fmax(ceil(input->sample_rate_hz * input->buffer_ms / 1e3), fewest);
}

static double buffer_bytes(const struct input_config *input)
{
    return buffer_samples(input) * (double)iq_sample_bytes(input->format);
}

// A GPU then fetches the samples by itself. From other memory, the receiver's thread must first
// copy them, which takes a sixth of its time at 250 MS/s.
static void pin_ring(struct generation *generation, const struct generation *running)
{
    const struct settings *settings = &generation->settings;
    const size_t bytes = ring_capacity(generation->ring) * iq_sample_bytes(settings->input.format);
    if (running->pipelines.failed) // see close_ring
        return;
    const struct pipeline_set *sets[] = {&generation->pipelines, &running->pipelines};
    for (size_t at = 0; at < COUNT_OF(sets); at++)
        for (size_t index = 0; index < sets[at]->count && !generation->is_ring_pinned; index++) {
            const struct pipeline *pipeline = sets[at]->pipelines[index];
            generation->is_ring_pinned =
                pipeline->backend.placement == PLACEMENT_WHOLE_GPU &&
                cuda_pin(ring_memory(generation->ring), bytes,
                         (int)pipeline->channels[0]->config->detector.device);
        }
}

static bool open_ring(struct generation *generation, const struct generation *running,
                      struct error *error)
{
    const struct input_config *input = &generation->settings.input;
    const double both_bytes = buffer_bytes(input) + buffer_bytes(&running->settings.input);
    if (both_bytes > RELOADING_MEMORY_SHARE * machine_memory_bytes())
        return error_set(error,
                         "the old and the new input buffer together are %.1f GB, over %.0f %% of "
                         "this machine's memory; restart instead, or lower input.buffer_ms",
                         both_bytes / 1e9, 100 * RELOADING_MEMORY_SHARE);
    generation->ring =
        ring_create((size_t)buffer_samples(input), iq_sample_bytes(input->format), 1, error);
    if (generation->ring)
        pin_ring(generation, running);
    return generation->ring != NULL;
}

// Once a GPU has failed, unpinning may hang. The ring is then left until the program ends.
static void close_ring(struct generation *generation, const struct generation *kept)
{
    if (generation->is_ring_pinned && (generation->pipelines.failed || kept->pipelines.failed))
        return;
    if (generation->is_ring_pinned)
        cuda_unpin(ring_memory(generation->ring));
    ring_destroy(generation->ring);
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
    list_socket(generation, generation->source->socket);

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
    const struct sink_resources lent = {resources->timeline, .zmq_context = resources->zmq_context};
    if (!sink_set_open(&generation->sinks, settings, &running->sinks, lent, error))
        return false;
    const struct output_routing outputs = sink_set_outputs(&generation->sinks);
    const struct pipeline_options options = {
        .gpu_block_samples = workers_gpu_block_samples(settings->input.sample_rate_hz),
        .threads = {count_cores(), .is_paced = true},
        .hook = hook};
    return pipeline_set_open(&generation->pipelines, &running->pipelines, settings, &outputs,
                             options, error) &&
           open_ring(generation, running, error) &&
           (generation->hint_tracker = hint_tracker_create(settings, error)) &&
           open_recorder(generation, running, resources, error) &&
           open_status_socket(generation, running, error) &&
           open_monitor(generation, running, error) &&
           open_source(generation, running, resources, error) &&
           bind_free_addresses(generation, running, error);
}

struct ingest_connections generation_ingest_connections(const struct generation *generation)
{
    return (struct ingest_connections){&generation->settings.input, generation->source,
                                       generation->ring, generation->recorder,
                                       generation->hint_tracker};
}

bool generation_take_over(struct generation *generation, struct generation *running,
                          uint64_t next_sample, struct error *error)
{
    const struct output_routing outputs = sink_set_outputs(&generation->sinks);
    pipeline_set_take_over(&generation->pipelines, &running->pipelines, &outputs, next_sample);
    sink_set_take_over(&generation->sinks);
    if (running->hint_tracker)
        hint_tracker_take_over(generation->hint_tracker, running->hint_tracker);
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
    if (generation->source != kept->source)
        source_close(generation->source);
    if (generation->status_socket != kept->status_socket)
        status_server_close(generation->status_socket);
    if (generation->monitor != kept->monitor)
        monitor_destroy(generation->monitor);
    generation->socket_count = 0;
    generation->monitor = NULL;
    generation->source = NULL;
    generation->status_socket = NULL;
}

void generation_settle(struct generation *generation, const struct generation *kept)
{
    const double deadline_s = clock_now_s() + SETTLING_S;
    if (generation->recorder && generation->recorder != kept->recorder)
        sample_recorder_settle(generation->recorder, deadline_s);
    sink_set_settle(&generation->sinks, &kept->sinks, deadline_s);
}

void generation_close(struct generation *generation, const struct generation *kept)
{
    if (generation->recorder && generation->recorder != kept->recorder)
        sample_recorder_destroy(generation->recorder);
    sink_set_close(&generation->sinks, &kept->sinks);
    hint_tracker_destroy(generation->hint_tracker);
    close_ring(generation, kept);
    pipeline_set_close(&generation->pipelines);
}
