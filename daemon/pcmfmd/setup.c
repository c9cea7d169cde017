// Opens a generation's parts, or shares them with the running one; and hands over and ends them.
#include "daemon/pcmfmd/setup.h"

#include "daemon/base/clock.h"
#include "daemon/config/compare.h"
#include "daemon/pcmfmd/status_server.h"

enum {
    // The most samples that go to a GPU at once. Only a backlog fills a block, and blocks of this
    // length work that off at many times real time.
    GPU_BLOCK_SAMPLES = 1 << 20,
};
// For recordings to be written out: this step's share of the two seconds that stopping may take.
static const double SETTLING_S = 0.3;
// For a closed socket's port to come free, which as a rule takes a millisecond. The input's buffer
// fills meanwhile, so this is well within its default length.
static const double FREEING_S = 0.25;
// Below the MemoryMax of the systemd units, so that a reload is refused and not killed.
static const double RELOADING_MEMORY_SHARE = 0.75;

static bool open_source(struct setup *setup, const struct setup *running,
                        const struct grounds *grounds, struct error *error)
{
    const struct input_config *input = &setup->settings.input;
    setup->source = source_can_serve(running->source, input)
                        ? running->source
                        : source_open(input, grounds->stop, error);
    return setup->source != NULL;
}

static bool open_recorder(struct setup *setup, const struct setup *running,
                          const struct grounds *grounds, struct error *error)
{
    const struct input_config *input = &setup->settings.input;
    if (input->record.text[0] == '\0')
        return true;
    setup->recorder = settings_record_alike(&setup->settings, &running->settings)
                          ? running->recorder
                          : sample_recorder_open(input, grounds->timeline, error);
    return setup->recorder != NULL;
}

static bool open_status_socket(struct setup *setup, const struct setup *running,
                               struct error *error)
{
    const struct socket_address address = status_address(&setup->settings);
    if (address.endpoint.transport == TRANSPORT_NONE)
        return true;
    const bool can_stay =
        running->status_socket && message_socket_can_serve(running->status_socket, &address);
    setup->status_socket = can_stay ? running->status_socket : status_server_open(&address, error);
    return setup->status_socket != NULL;
}

static bool open_monitor(struct setup *setup, const struct setup *running, struct error *error)
{
    const struct endpoint *wanted = &setup->settings.monitor_endpoint;
    const struct endpoint *present = monitor_listens_on(running->monitor);
    if (wanted->transport == TRANSPORT_NONE)
        return true;
    const bool can_stay = present && strcmp(present->text, wanted->text) == 0;
    setup->monitor = can_stay ? running->monitor : monitor_create(wanted, error);
    return setup->monitor != NULL;
}

static double buffer_samples(const struct input_config *input)
{
    return ceil(input->sample_rate_hz * input->buffer_ms / 1e3);
}

static double buffer_bytes(const struct input_config *input)
{
    return buffer_samples(input) * (double)iq_sample_bytes(input->format);
}

static bool open_ring(struct setup *setup, const struct setup *running, struct error *error)
{
    const struct input_config *input = &setup->settings.input;
    const double both_bytes = buffer_bytes(input) + buffer_bytes(&running->settings.input);
    if (both_bytes > RELOADING_MEMORY_SHARE * machine_memory_bytes())
        return error_set(error,
                         "the old and the new input buffer together are %.1f GB, over %.0f %% of "
                         "this machine's memory; restart instead, or lower input.buffer_ms",
                         both_bytes / 1e9, 100 * RELOADING_MEMORY_SHARE);
    setup->ring =
        ring_create((size_t)buffer_samples(input), iq_sample_bytes(input->format), 1, error);
    return setup->ring != NULL;
}

size_t setup_list_sockets(const struct setup *setup, struct message_socket *sockets[MAX_SOCKETS])
{
    size_t count = 0;
    for (size_t index = 0; index < setup->sinks.count; index++)
        if (setup->sinks.sinks[index]->socket)
            sockets[count++] = setup->sinks.sinks[index]->socket;
    if (setup->status_socket)
        sockets[count++] = setup->status_socket;
    if (setup->source && setup->source->socket)
        sockets[count++] = setup->source->socket;
    return count;
}

static bool is_bound_by(const struct setup *running, const struct endpoint *endpoint)
{
    struct message_socket *sockets[MAX_SOCKETS];
    const size_t count = setup_list_sockets(running, sockets);
    for (size_t index = 0; index < count; index++)
        if (sockets[index]->is_attached && sockets[index]->address.attachment == ATTACH_BIND &&
            endpoint_clashes(&sockets[index]->address.endpoint, endpoint, ATTACH_BIND))
            return true;
    const struct endpoint *served = monitor_listens_on(running->monitor);
    return served && endpoint_clashes(served, endpoint, ATTACH_BIND);
}

// Binding now lets a port that is in use refuse the reload. An address that `running` holds must
// wait for the take-over. So must a socket that connects, or it would take messages from the old
// one.
static bool bind_free_addresses(struct setup *setup, const struct setup *running,
                                struct error *error)
{
    struct message_socket *sockets[MAX_SOCKETS];
    const size_t count = setup_list_sockets(setup, sockets);
    for (size_t index = 0; index < count; index++)
        if (sockets[index]->address.attachment == ATTACH_BIND &&
            !is_bound_by(running, &sockets[index]->address.endpoint) &&
            !message_socket_attach(sockets[index], error))
            return false;
    return !setup->monitor || is_bound_by(running, &setup->settings.monitor_endpoint) ||
           monitor_listen(setup->monitor, 0, error);
}

bool setup_open(struct setup *setup, const struct setup *running, const struct grounds *grounds,
                struct interlude interlude, struct error *error)
{
    const struct settings *settings = &setup->settings;
    const struct sink_resources resources = {grounds->timeline,
                                             .zmq_context = grounds->publishers_context};
    if (!sink_set_open(&setup->sinks, settings, &running->sinks, resources, error))
        return false;
    const struct output_plan outputs = sink_set_outputs(&setup->sinks);
    return pipeline_set_open_beside(&setup->pipelines, &running->pipelines, settings, &outputs,
                                    GPU_BLOCK_SAMPLES, interlude, error) &&
           open_ring(setup, running, error) && (setup->advisor = advisor_create(settings, error)) &&
           open_recorder(setup, running, grounds, error) &&
           open_status_socket(setup, running, error) && open_monitor(setup, running, error) &&
           open_source(setup, running, grounds, error) &&
           bind_free_addresses(setup, running, error);
}

struct ingest_plan setup_ingest_plan(const struct setup *setup)
{
    return (struct ingest_plan){&setup->settings.input, setup->source, setup->ring, setup->recorder,
                                setup->advisor};
}

bool setup_take_over(struct setup *setup, struct setup *running, uint64_t next_sample,
                     struct error *error)
{
    const struct output_plan outputs = sink_set_outputs(&setup->sinks);
    pipeline_set_take_over(&setup->pipelines, &running->pipelines, &outputs, next_sample);
    sink_set_take_over(&setup->sinks);
    if (running->advisor)
        advisor_take_over(setup->advisor, running->advisor);
    if (setup->status_socket)
        message_socket_take_peers(setup->status_socket, &setup->settings.status_keys.peers);
    if (setup->monitor)
        monitor_take_settings(setup->monitor, &setup->settings);
    setup_hang_up(running, setup);

    struct message_socket *sockets[MAX_SOCKETS];
    const size_t count = setup_list_sockets(setup, sockets);
    const double deadline_s = clock_now_s() + FREEING_S;
    bool are_attached = true;
    for (size_t index = 0; index < count; index++)
        are_attached &= sockets[index]->is_attached ||
                        message_socket_attach_in_place(sockets[index], deadline_s, error);
    return (!setup->monitor || monitor_listen(setup->monitor, deadline_s, error)) && are_attached;
}

void setup_hang_up(struct setup *setup, const struct setup *spared)
{
    sink_set_hang_up(&setup->sinks, &spared->sinks);
    if (setup->source != spared->source)
        source_close(setup->source);
    if (setup->status_socket != spared->status_socket)
        status_server_close(setup->status_socket);
    if (setup->monitor != spared->monitor)
        monitor_destroy(setup->monitor);
    setup->monitor = NULL;
    setup->source = NULL;
    setup->status_socket = NULL;
}

void setup_settle(struct setup *setup, const struct setup *spared)
{
    const double deadline_s = clock_now_s() + SETTLING_S;
    if (setup->recorder && setup->recorder != spared->recorder)
        sample_recorder_settle(setup->recorder, deadline_s);
    sink_set_settle(&setup->sinks, &spared->sinks, deadline_s);
}

void setup_close(struct setup *setup, const struct setup *spared)
{
    if (setup->recorder && setup->recorder != spared->recorder)
        sample_recorder_destroy(setup->recorder);
    sink_set_close(&setup->sinks, &spared->sinks);
    advisor_destroy(setup->advisor);
    ring_destroy(setup->ring);
    pipeline_set_close(&setup->pipelines);
}
