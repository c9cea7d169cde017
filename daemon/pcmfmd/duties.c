// What the main thread does again and again: signals, the other threads' failures, status, the
// monitor, the log and the watchdog.
#include <systemd/sd-daemon.h>
#include <zmq.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/pcmfmd/state.h"
#include "daemon/pcmfmd/status_server.h"
#include "dsp/base/numbers.h"

static const double STALL_S = 1;       // a slow radio may well take half of this to fill a message
static const double STOP_WORK_S = 0.8; // its share of the two seconds that stopping may take

static void begin_to_stop(struct service *service)
{
    if (service->stop_deadline_s == HUGE_VAL)
        sd_notify(0, "STOPPING=1");
    service->stop_deadline_s = fmin(service->stop_deadline_s, clock_now_s() + STOP_WORK_S);
    service->workers.workplace.deadline_s = service->stop_deadline_s;
}

void service_fail(struct service *service, const struct error *error)
{
    if (!service->has_failed)
        service->error = *error;
    service->has_failed = true;
    begin_to_stop(service);
}

struct status service_gather_status(struct service *service)
{
    struct setup *setup = service->running;
    const struct ring_counts counts = ring_read_counts(service->newest_ring);
    struct status status = status_board_read(&service->workers.workplace.board);
    const double now_s = clock_now_s();

    sink_set_read_status(&setup->sinks, &status);
    status.uptime_s = now_s - service->began_s;
    status.reloads = &service->reloads;
    status.input.samples = counts.arrived_samples;
    status.input.dropped_samples = counts.dropped_samples + service->abandoned_samples;
    status.input.stream = ingest_read_report(&service->ingest);
    status.input.endpoint = setup->settings.input.endpoint.text;
    status.input.is_recorded = setup->recorder != NULL;
    if (setup->recorder)
        status.input.recording = sample_recorder_read_status(setup->recorder);
    if (counts.arrived_samples == 0)
        status.input.state = INPUT_WAITING;
    else if (counts.waiting_samples == 0 && now_s - counts.last_arrival_s > STALL_S)
        status.input.state = INPUT_STALLED;
    else
        status.input.state = INPUT_STREAMING;
    status.hints = advisor_advise(setup->advisor, &status, counts);
    return status;
}

void service_log_changes(struct service *service, const struct status *status, bool is_stopping)
{
    state_log_observe(&service->log, status);
    struct phrase line;
    while (log_has_room() && state_log_next_line(&service->log, is_stopping, &line))
        log_line("%s", line.text);
}

void service_serve(struct service *service, long wait_ms)
{
    const struct setup *setup = service->running;
    struct message_socket *status_socket = setup->status_socket;
    const struct http_wait wait = monitor_wait(setup->monitor, wait_ms);
    zmq_pollitem_t watched[] = {
        {.fd = service->grounds.stop.fd, .events = ZMQ_POLLIN},
        {.fd = wait.fd, .events = ZMQ_POLLIN},
        {.fd = service->reload_signal.fd, .events = ZMQ_POLLIN},
        {.socket = status_socket ? status_socket->handle : NULL, .fd = -1, .events = ZMQ_POLLIN},
    };
    zmq_poll(watched, COUNT_OF(watched), wait.longest_ms);
    const bool must_stop = watched[0].revents, has_visitor = watched[1].revents;
    if (must_stop)
        begin_to_stop(service);
    struct error error;
    if (!service->has_failed && !workers_mend(&service->workers, &error))
        service_fail(service, &error);
    if (service->ingest.has_failed && !ingest_stop(&service->ingest, NULL, &error))
        service_fail(service, &error);

    const struct status status = service_gather_status(service);
    if (status_socket)
        status_server_answer(status_socket, &status);
    monitor_serve(
        setup->monitor, has_visitor,
        (struct monitor_scene){&status, &setup->pipelines, advisor_excerpt(setup->advisor)});
    service_log_changes(service, &status, false);
    watchdog_feed(&service->watchdog,
                  fmin(service->ingest.last_turn_s, workers_all_turned_s(&service->workers)));
}
