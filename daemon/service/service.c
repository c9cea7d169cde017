#include "daemon/service/service.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>
#include <zmq.h>

#include "daemon/common/clock.h"
#include "daemon/common/log.h"
#include "daemon/common/stop_signal.h"
#include "daemon/outlet/outlet_set.h"
#include "daemon/pipeline/pipeline_set.h"
#include "daemon/service/ingest.h"
#include "daemon/service/processor.h"
#include "daemon/service/state_log.h"
#include "daemon/service/status_server.h"
#include "daemon/service/watchdog.h"
#include "dsp/numbers.h"

enum {
    TICK_MS = 100, // between looks at the other threads
    // Only a backlog fills a block. This much is worked off at many times real time.
    GPU_BLOCK_SAMPLES = 1 << 20,
};
static const double STALL_S = 1; // a slow radio may well take half of this to fill a message

struct service {
    const struct settings *settings;
    double began_s;
    struct stop_signal stop;
    struct timeline *timeline;
    struct outlet_set outlets;
    struct message_socket status_server;
    struct pipeline_set set;
    struct status_board board;
    struct ring *ring;
    size_t processor_count;
    struct processor *processors[MAX_CHANNELS];
    struct ingest *ingest;
    struct state_log log;
};

static bool start_threads(struct service *service, struct error *error)
{
    const struct input_config *input = &service->settings->input;
    status_board_init(&service->board, &service->set);
    for (size_t index = 0; index < service->set.count; index++) {
        service->processors[index] =
            processor_start(service->set.pipelines[index], service->ring, index, &service->board,
                            input->sample_rate_hz, error);
        if (!service->processors[index])
            return false;
        service->processor_count++;
    }
    service->ingest = ingest_start(input, service->ring, service->timeline, error);
    return service->ingest != NULL;
}

static bool start(struct service *service, struct error *error)
{
    const struct settings *settings = service->settings;
    const struct input_config *input = &settings->input;
    service->timeline =
        timeline_create((struct anchor){0, input->start_time.utc_ns, input->sample_rate_hz,
                                        input->start_time.is_set ? TIME_CONFIGURED : TIME_HOST},
                        1, error);
    const struct output_plan outputs = {service->timeline, outlet_set_sink, &service->outlets};
    if (!service->timeline || !stop_signal_open(&service->stop, error) ||
        !outlet_set_open(&service->outlets, settings, service->timeline, error) ||
        !pipeline_set_open(&service->set, settings, &outputs, GPU_BLOCK_SAMPLES, error))
        return false;
    const double buffer_samples = ceil(input->sample_rate_hz * input->buffer_ms / 1e3);
    service->ring = ring_create((size_t)buffer_samples, iq_sample_bytes(input->format),
                                service->set.count, error);
    return service->ring &&
           status_server_open(&service->status_server, &settings->status_endpoint, error) &&
           start_threads(service, error);
}

static void announce(const struct service *service)
{
    const struct settings *settings = service->settings;
    struct phrase outputs = {""};
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        const char *backend = service->set.of_channel[index]->backend.choice.text;
        outputs = (struct phrase){""};
        phrase_append(&outputs, "%.12g bit/s", channel->signal.bit_rate_hz);
        for (size_t position = 0; position < channel->output_count; position++)
            phrase_append(&outputs, "%s %s", position > 0 ? "," : " to",
                          output_destination(&channel->outputs[position]));
        if (channel->is_listed)
            log_line("%s: %s; back end: %s", channel->name, outputs.text, backend);
        else
            log_line("back end: %s", backend);
    }
    if (settings->channel_count > 1)
        snprintf(outputs.text, sizeof outputs.text, "%zu channels", settings->channel_count);
    const struct input_config *input = &settings->input;
    log_line("ready: %s at %.12g Hz from %s, %s",
             choice_name(IQ_FORMAT_CHOICES, (int)input->format), input->sample_rate_hz,
             input->endpoint.text, outputs.text);
    sd_notify(0, "READY=1");
}

static struct status gather_status(struct service *service)
{
    const struct ring_counts counts = ring_read_counts(service->ring);
    struct status status = status_board_read(&service->board);
    const double now_s = clock_now_s();

    outlet_set_read_status(&service->outlets, &status);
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

static bool has_failed(const struct service *service)
{
    bool failed = ingest_has_failed(service->ingest);
    for (size_t index = 0; index < service->processor_count; index++)
        failed |= processor_has_failed(service->processors[index]);
    return failed;
}

static double all_turned_s(const struct service *service)
{
    double earliest_s = HUGE_VAL;
    for (size_t index = 0; index < service->processor_count; index++)
        earliest_s = fmin(earliest_s, processor_last_turn_s(service->processors[index]));
    return earliest_s;
}

static void supervise(struct service *service)
{
    struct watchdog watchdog = watchdog_from_environment();
    zmq_pollitem_t watched[] = {
        {.fd = service->stop.fd, .events = ZMQ_POLLIN},
        {.socket = service->status_server.handle, .events = ZMQ_POLLIN},
    };
    while (!watched[0].revents && !has_failed(service)) {
        zmq_poll(watched, COUNT_OF(watched), TICK_MS);
        const struct status status = gather_status(service);
        status_server_answer(&service->status_server, &status);
        log_changes(service, &status, false);
        watchdog_feed(&watchdog, all_turned_s(service));
    }
    sd_notify(0, "STOPPING=1");
}

static bool stop_threads(struct service *service, struct error *error)
{
    bool worked = !service->ingest || ingest_stop(service->ingest, error);
    if (!service->ring)
        return worked;
    ring_close(service->ring);
    for (size_t index = 0; index < service->processor_count; index++)
        worked &= processor_stop(service->processors[index], error);
    ring_abandon(service->ring);
    return worked;
}

static void log_losses(const struct channel_status *channel)
{
    for (size_t index = 0; index < channel->output_count; index++) {
        const struct output_status *output = &channel->outputs[index];
        if (output->dropped_bytes > 0 && log_has_room())
            log_line("%s: output %zu: %" PRIu64 " bytes dropped in all", channel->name, index,
                     output->dropped_bytes);
    }
}

static void log_totals(struct service *service)
{
    const struct status status = gather_status(service);
    log_changes(service, &status, true);
    uint64_t bits = 0, locked_bits = 0;
    for (size_t index = 0; index < status.channel_count; index++) {
        const struct channel_status *channel = &status.channels[index];
        bits += channel->bits;
        locked_bits += channel->locked_bits;
        log_losses(channel);
        if (status.channel_count > 1 && log_has_room())
            log_line("%s: %" PRIu64 " bits out, %" PRIu64 " in lock", channel->name, channel->bits,
                     channel->locked_bits);
    }
    if (log_has_room())
        log_line("stopped: %" PRIu64 " samples in, %" PRIu64 " dropped; %" PRIu64
                 " bits out, %" PRIu64 " in lock",
                 status.input.samples, status.input.dropped_samples, bits, locked_bits);
}

bool service_run(const struct settings *settings)
{
    struct error error;
    struct service service = {.settings = settings, .began_s = clock_now_s()};
    const bool started = start(&service, &error);
    if (started) {
        announce(&service);
        supervise(&service);
    }
    const bool stopped = stop_threads(&service, &error);
    outlet_set_stop(&service.outlets);
    if (started)
        log_totals(&service);
    if (!started || !stopped) // now, since freeing the memory of a GPU that has hung may hang too
        log_line("%s", error.text);

    ingest_destroy(service.ingest);
    for (size_t index = 0; index < service.processor_count; index++)
        processor_destroy(service.processors[index]);
    message_socket_close(&service.status_server);
    outlet_set_close(&service.outlets);
    ring_destroy(service.ring);
    pipeline_set_close(&service.set);
    timeline_destroy(service.timeline);
    return started && stopped;
}
