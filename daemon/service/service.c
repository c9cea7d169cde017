#include "daemon/service/service.h"

#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <zmq.h>

#include "daemon/common/clock.h"
#include "daemon/common/log.h"
#include "daemon/common/stop_signal.h"
#include "daemon/service/setup_log.h"
#include "daemon/service/state_log.h"
#include "daemon/service/status_server.h"
#include "daemon/service/watchdog.h"
#include "daemon/service/workers.h"
#include "dsp/memory.h"
#include "dsp/numbers.h"

enum {
    TICK_MS = 100,       // between looks at the other threads
    MOST_ANCHORS = 4096, // far more than come in the time that a sample waits
};
static const double STALL_S = 1;       // a slow radio may well take half of this to fill a message
static const double STOP_WORK_S = 0.8; // its share of the two seconds that stopping may take

struct service {
    struct settings_loader loader;
    double began_s;
    struct stop_signal stop;
    struct reload_signal reload_signal;
    struct watchdog watchdog;
    struct grounds grounds;
    struct state_log log;
    struct reload_status reloads;

    struct setup *running, *spare; // the spare is zeroed between changes
    struct ring *newest_ring;      // during a change, the next setup's
    uint64_t abandoned_samples;    // that a stop left no time for
    struct ingest ingest;
    struct workers workers;

    double stop_deadline_s; // HUGE_VAL until it must stop
    bool has_failed;
    struct error error;
};

static void begin_to_stop(struct service *service)
{
    if (service->stop_deadline_s == HUGE_VAL)
        sd_notify(0, "STOPPING=1");
    service->stop_deadline_s = fmin(service->stop_deadline_s, clock_now_s() + STOP_WORK_S);
    service->workers.workplace.deadline_s = service->stop_deadline_s;
}

// Only the first failure is kept, since others may follow from it.
static void fail(struct service *service, const struct error *error)
{
    if (!service->has_failed)
        service->error = *error;
    service->has_failed = true;
    begin_to_stop(service);
}

static struct status gather_status(struct service *service)
{
    struct setup *setup = service->running;
    const struct ring_counts counts = ring_read_counts(service->newest_ring);
    struct status status = status_board_read(&service->workers.workplace.board);
    const double now_s = clock_now_s();

    outlet_set_read_status(&setup->outlets, &status);
    status.uptime_s = now_s - service->began_s;
    status.reloads = &service->reloads;
    status.input.samples = counts.arrived_samples;
    status.input.dropped_samples = counts.dropped_samples + service->abandoned_samples;
    status.input.stream = ingest_read_report(&service->ingest);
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

static void log_changes(struct service *service, const struct status *status, bool is_stopping)
{
    state_log_observe(&service->log, status);
    struct phrase line;
    while (log_has_room() && state_log_next_line(&service->log, is_stopping, &line))
        log_line("%s", line.text);
}

// One round of the main thread's duties, after waiting up to that long for something to do.
static void serve(struct service *service, long wait_ms)
{
    struct message_socket *status_socket = service->running->status_socket;
    zmq_pollitem_t watched[] = {
        {.fd = service->stop.fd, .events = ZMQ_POLLIN},
        {.fd = service->reload_signal.fd, .events = ZMQ_POLLIN},
        {.socket = status_socket ? status_socket->handle : NULL, .fd = -1, .events = ZMQ_POLLIN},
    };
    zmq_poll(watched, COUNT_OF(watched), wait_ms);
    if (watched[0].revents)
        begin_to_stop(service);
    struct error error;
    if (!service->has_failed && !workers_mend(&service->workers, &error))
        fail(service, &error);
    if (service->ingest.has_failed && !ingest_stop(&service->ingest, false, &error))
        fail(service, &error);

    const struct status status = gather_status(service);
    if (status_socket)
        status_server_answer(status_socket, &status);
    log_changes(service, &status, false);
    watchdog_feed(&service->watchdog, workers_all_turned_s(&service->workers));
}

// The running ring must have been closed. Mending may start workers anew.
static void wait_for_workers(struct service *service)
{
    struct error error;
    while (!workers_join(&service->workers, TICK_MS / 1e3) ||
           (!service->has_failed && workers_have_failed(&service->workers, &error)))
        serve(service, 0);
    service->abandoned_samples += ring_read_counts(service->running->ring).waiting_samples;
}

static void start_ingest(struct service *service, const struct setup *setup)
{
    struct error error;
    if (!ingest_start(&service->ingest, setup_ingest_plan(setup), &error))
        fail(service, &error);
}

// Cuts the stream between two samples: those before go to the running setup, and those after wait
// in the next one's ring. Returns the first of them once the workers have got there.
static uint64_t cut_stream(struct service *service, struct setup *next)
{
    struct setup *running = service->running;
    const bool keeps_inlet = next->inlet == running->inlet;
    struct error error;
    if (!ingest_stop(&service->ingest, keeps_inlet, &error))
        fail(service, &error);
    const uint64_t next_sample = service->ingest.next_sample;
    pipeline_set_mark_ending(&running->pipelines, &next->settings);
    if (next->ring) {
        ring_succeed(next->ring, running->ring);
        service->newest_ring = next->ring;
    } else {
        ring_close(running->ring);
    }
    if (keeps_inlet)
        start_ingest(service, next);
    wait_for_workers(service);
    return next_sample;
}

// It becomes the zeroed spare.
static void end_setup(struct setup *setup, const struct setup *spared)
{
    setup_close(setup, spared);
    memset(setup, 0, sizeof *setup);
}

// Puts the spare setup, which is open, in the place of the running one. False if one of its sockets
// could not have its place.
static bool change_over(struct service *service, struct error *error)
{
    struct setup *next = service->spare, *earlier = service->running;
    setup_log_channels(next);
    const uint64_t next_sample = earlier->ring ? cut_stream(service, next) : 0;
    const bool is_whole = setup_take_over(next, earlier, &service->grounds, next_sample, error);
    service->running = next;
    service->spare = earlier;
    service->newest_ring = next->ring;

    struct error cause;
    if (!workers_start(&service->workers, &next->pipelines, next->ring,
                       next->settings.input.sample_rate_hz, &cause))
        fail(service, &cause);
    service->workers.workplace.deadline_s = service->stop_deadline_s;
    if (!service->ingest.is_running)
        start_ingest(service, next);

    state_log_rearrange(&service->log, &earlier->settings, &next->settings);
    setup_settle(earlier, next);
    setup_log_losses(earlier, next);
    end_setup(earlier, next);
    return is_whole;
}

static bool open_spare(struct service *service, struct error *error)
{
    if (setup_open(service->spare, service->running, &service->grounds, error))
        return true;
    setup_hang_up(service->spare, service->running);
    setup_settle(service->spare, service->running);
    end_setup(service->spare, service->running);
    return false;
}

static void reload(struct service *service)
{
    struct reload_status *reloads = &service->reloads;
    sd_notify(0, "RELOADING=1");
    struct error error = {""};
    const struct settings_loader *loader = &service->loader;
    if (!loader->load(loader->context, &service->spare->settings, &error) ||
        !open_spare(service, &error)) {
        memset(service->spare, 0, sizeof *service->spare);
        reloads->refused++;
        reloads->last_error = error;
        log_if_room("reload refused, and the old settings run on: %s", error.text);
    } else {
        const bool is_whole = change_over(service, &error);
        reloads->applied++;
        reloads->last_error = is_whole ? (struct error){""} : error;
        if (!is_whole)
            log_if_room("%s; that socket stays closed until the next reload", error.text);
        setup_log_start(service->running, "reloaded");
    }
    if (service->stop_deadline_s == HUGE_VAL)
        sd_notify(0, "READY=1");
}

static bool open_grounds(struct service *service, struct error *error)
{
    const struct settings *settings = &service->spare->settings;
    struct grounds *grounds = &service->grounds;
    const struct anchor undated = {.sample_rate_hz = settings->input.sample_rate_hz};
    grounds->timeline = timeline_create(undated, MOST_ANCHORS, error);
    ingest_init(&service->ingest, grounds->timeline);
    grounds->report = &service->ingest.report;
    return grounds->timeline && stop_signal_open(&service->stop, error) &&
           (grounds->publishers_context = outlet_set_open_context(settings, error));
}

static void stop(struct service *service)
{
    struct setup *setup = service->running, *none = service->spare;
    cut_stream(service, none);
    setup_hang_up(setup, none);
    setup_settle(setup, none);
    const struct status status = gather_status(service);
    log_changes(service, &status, true);
    setup_log_losses(setup, none);
    setup_log_totals(&status);
}

static void run(struct service *service)
{
    struct error error;
    if (!open_grounds(service, &error) || !open_spare(service, &error)) {
        fail(service, &error);
        return;
    }
    if (!change_over(service, &error))
        fail(service, &error);
    if (!service->has_failed) {
        setup_log_start(service->running, "ready");
        sd_notify(0, "READY=1");
    }
    while (service->stop_deadline_s == HUGE_VAL) {
        if (reload_signal_take(service->reload_signal))
            reload(service);
        serve(service, TICK_MS);
    }
    stop(service);
}

enum outcome service_run(struct settings_loader loader)
{
    struct error error;
    struct service service = {loader, clock_now_s(), .watchdog = watchdog_from_environment(),
                              .stop_deadline_s = HUGE_VAL};
    struct setup *setups = allocate_aligned(2 * sizeof *setups, &error);
    if (!setups || !reload_signal_open(&service.reload_signal, &error)) {
        free(setups);
        return command_complain(OUTCOME_FAILED, &error);
    }
    service.running = &setups[0];
    service.spare = &setups[1];
    if (!loader.load(loader.context, &service.spare->settings, &error)) {
        free(setups);
        return command_complain(OUTCOME_REFUSED, &error);
    }
    run(&service);
    if (service.has_failed) // now, since freeing the memory of a GPU that has hung may hang too
        log_line("%s", service.error.text);

    end_setup(service.running, service.spare);
    message_socket_close(&(struct message_socket){.context = service.grounds.publishers_context});
    timeline_destroy(service.grounds.timeline);
    free(setups);
    return service.has_failed ? OUTCOME_FAILED : OUTCOME_DONE;
}
