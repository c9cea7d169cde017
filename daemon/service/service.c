#include "daemon/service/service.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>
#include <zmq.h>

#include "daemon/common/clock.h"
#include "daemon/common/log.h"
#include "daemon/common/stop_signal.h"
#include "daemon/service/ingest.h"
#include "daemon/service/processor.h"
#include "daemon/service/publisher.h"
#include "daemon/service/state_log.h"
#include "daemon/service/status_server.h"
#include "daemon/service/watchdog.h"
#include "dsp/numbers.h"

enum {
    TICK_MS = 100 // between looks at the other threads
};
static const double STALL_S = 1; // a slow radio may well take half of this to fill a message

struct service {
    double began_s;
    struct stop_signal stop;
    struct message_socket publisher, status_server;
    struct pipeline *pipeline;
    struct ring *ring;
    struct processor *processor;
    struct ingest *ingest;
    struct state_log log;
};

static bool start(struct service *service, const struct settings *settings, struct error *error)
{
    const struct input_config *input = &settings->input;
    if (!stop_signal_open(&service->stop, error))
        return false;
    service->pipeline =
        pipeline_create(input, &settings->channel, publisher_sink(&service->publisher), error);
    if (!service->pipeline)
        return false;
    const double buffer_samples = ceil(input->sample_rate_hz * input->buffer_ms / 1e3);
    service->ring = ring_create((size_t)buffer_samples, iq_sample_bytes(input->format), error);
    if (!service->ring ||
        !publisher_open(&service->publisher, &settings->channel.output.endpoint, error) ||
        !status_server_open(&service->status_server, &settings->status_endpoint, error))
        return false;
    service->processor =
        processor_start(service->pipeline, service->ring, input->sample_rate_hz, error);
    if (!service->processor)
        return false;
    service->ingest = ingest_start(input, service->ring, error);
    return service->ingest != NULL;
}

static void announce(const struct service *service, const struct settings *settings)
{
    const struct input_config *input = &settings->input;
    log_line("back end: %s", pipeline_backend_choice(service->pipeline));
    log_line("ready: %s at %.12g Hz from %s, %.12g bit/s to %s",
             choice_name(IQ_FORMAT_CHOICES, (int)input->format), input->sample_rate_hz,
             input->endpoint.text, settings->channel.signal.bit_rate_hz,
             settings->channel.output.endpoint.text);
    sd_notify(0, "READY=1");
}

static struct status gather_status(const struct service *service)
{
    const struct ring_counts counts = ring_read_counts(service->ring);
    struct status status = processor_read_status(service->processor);
    const double now_s = clock_now_s();

    status.uptime_s = now_s - service->began_s;
    status.input.samples = counts.arrived_samples;
    status.input.dropped_samples = counts.dropped_samples;
    status.input.disconnects = ingest_disconnects(service->ingest);
    if (counts.arrived_samples == 0)
        status.input.state = INPUT_WAITING;
    else if (counts.waiting_samples == 0 && now_s - counts.last_arrival_s > STALL_S)
        status.input.state = INPUT_STALLED;
    else
        status.input.state = INPUT_STREAMING;
    return status;
}

static void log_changes(struct service *service, const struct status *status, bool is_stopping)
{
    state_log_observe(&service->log, status);
    struct phrase line;
    while (log_has_room() && state_log_next_line(&service->log, is_stopping, &line))
        log_line("%s", line.text);
}

static void supervise(struct service *service)
{
    struct watchdog watchdog = watchdog_from_environment();
    zmq_pollitem_t watched[] = {
        {.fd = service->stop.fd, .events = ZMQ_POLLIN},
        {.socket = service->status_server.handle, .events = ZMQ_POLLIN},
    };
    while (!watched[0].revents && !ingest_has_failed(service->ingest) &&
           !processor_has_failed(service->processor)) {
        zmq_poll(watched, COUNT_OF(watched), TICK_MS);
        const struct status status = gather_status(service);
        status_server_answer(&service->status_server, &status);
        log_changes(service, &status, false);
        watchdog_feed(&watchdog, processor_heartbeats(service->processor));
    }
    sd_notify(0, "STOPPING=1");
}

static bool stop_threads(struct service *service, struct error *error)
{
    bool worked = !service->ingest || ingest_stop(service->ingest, error);
    worked &= !service->processor || processor_stop(service->processor, error);
    return worked;
}

static void log_totals(struct service *service)
{
    const struct status status = gather_status(service);
    log_changes(service, &status, true);
    if (log_has_room())
        log_line("stopped: %" PRIu64 " samples in, %" PRIu64 " dropped; %" PRIu64
                 " bits out, %" PRIu64 " in lock",
                 status.input.samples, status.input.dropped_samples, status.channel.bits,
                 status.channel.locked_bits);
}

bool service_run(const struct settings *settings, struct error *error)
{
    struct service service = {.began_s = clock_now_s()};
    const bool started = start(&service, settings, error);
    if (started) {
        announce(&service, settings);
        supervise(&service);
    }
    const bool stopped = stop_threads(&service, error);
    if (started)
        log_totals(&service);

    ingest_destroy(service.ingest);
    processor_destroy(service.processor);
    message_socket_close(&service.status_server);
    message_socket_close(&service.publisher);
    ring_destroy(service.ring);
    pipeline_destroy(service.pipeline);
    return started && stopped;
}
