// The daemon's main thread. It starts the other threads, and then does all that must stay off the
// sample path: signals, status, the monitor, the log, systemd's notifications and reloading.
//
// The start, a reload and the stop are the same switch from one generation (see generation.h) to
// the next, with an empty one at either end. A switch has three steps:
//   1. Open the next generation beside the running one. Only this step can refuse.
//   2. Cut each stream between two samples, and let the workers finish those before the cut.
//   3. With no worker running, move across what has not changed, and start new workers.
#include "daemon/pcmfmd/service.h"

#include <malloc.h>
#include <systemd/sd-daemon.h>
#include <zmq.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/config/compare.h"
#include "daemon/pcmfmd/generation_log.h"
#include "daemon/pcmfmd/state_log.h"
#include "daemon/pcmfmd/status_server.h"
#include "daemon/pcmfmd/workers.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

// For working off the input's buffer: this step's share of the two seconds that stopping may take.
static const double STOP_WORK_S = 0.8;

enum {
    TICK_MS = 100,         // between looks at the other threads; chosen to feel immediate in a log
    FEEDS_PER_TIMEOUT = 4, // of the watchdog. systemd advises 2; the rest allows for a late tick
};

struct service {
    const char *config_path;
    const struct text_list *assignments;
    double began_s;
    struct reload_signal reload_signal;
    double watchdog_period_s; // 0 if there is no watchdog
    double watchdog_fed_s;
    struct service_resources resources;
    struct state_log log;
    struct reload_status reloads;

    // The next generation is opened in the spare, which is zeroed between switches.
    struct generation *running, *spare;
    struct run_totals retired; // of the channels that reloads have ended
    struct workers workers;

    _Atomic double stop_deadline_s; // HUGE_VAL until it must stop; the workers read it too
    bool has_failed;
    struct error error;
};

// The main loop.

static bool is_stopping(const struct service *service)
{
    return service->stop_deadline_s != HUGE_VAL;
}

static void begin_to_stop(struct service *service)
{
    if (is_stopping(service))
        return;
    sd_notify(0, "STOPPING=1");
    service->stop_deadline_s = clock_now_s() + STOP_WORK_S;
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
    struct generation *generation = service->running;
    struct status status = shared_status_read(&service->workers.shared_status);
    const double now_s = clock_now_s();

    sink_set_read_status(&generation->sinks, &status);
    status.uptime_s = now_s - service->began_s;
    status.reloads = &service->reloads;
    for (size_t position = 0; position < status.input_count; position++) {
        const struct live_input *input = &generation->inputs[position];
        const struct ring_counts counts = live_input_read_status(input, &status.inputs[position]);
        status.hints_of_input[position] = hint_tracker_update(input->hint_tracker, &status, counts);
    }
    return status;
}

static void log_changes(struct service *service, const struct status *status, bool is_last)
{
    service->log.is_ending = is_stopping(service);
    state_log_observe(&service->log, status);
    struct phrase line;
    while (log_has_room() && state_log_next_line(&service->log, is_last, &line))
        log_line("%s", line.text);
}

// systemd's watchdog is fed only while the loops of all ingest threads and workers turn.
static void feed_watchdog(struct service *service)
{
    double turned_s = workers_last_turn_s(&service->workers);
    for (const struct live_input *input = service->running->inputs; input->stream; input++)
        turned_s = fmin(turned_s, input->stream->ingest.last_turn_s);
    const double now_s = clock_now_s();
    if (service->watchdog_period_s == 0 || turned_s <= service->watchdog_fed_s ||
        now_s - service->watchdog_fed_s < service->watchdog_period_s)
        return;
    sd_notify(0, "WATCHDOG=1");
    service->watchdog_fed_s = now_s;
}

// One turn of the main loop, after waiting up to that long for a signal or a request.
static void serve(struct service *service, long wait_ms)
{
    const struct generation *generation = service->running;
    struct message_socket *status_socket = generation->status_socket;
    const struct http_wait wait = monitor_wait(generation->monitor, wait_ms);
    zmq_pollitem_t watched[] = {
        {.fd = service->resources.stop.fd, .events = ZMQ_POLLIN},
        {.fd = wait.fd, .events = ZMQ_POLLIN},
        {.fd = service->reload_signal.fd, .events = ZMQ_POLLIN},
        {.socket = status_socket ? status_socket->handle : NULL, .fd = -1, .events = ZMQ_POLLIN},
    };
    zmq_poll(watched, COUNT_OF(watched), wait.longest_ms);
    const bool must_stop = watched[0].revents, has_http_client = watched[1].revents;
    if (must_stop)
        begin_to_stop(service);
    struct error error;
    if (!service->has_failed && !workers_fall_back(&service->workers, &error))
        fail(service, &error);
    struct monitor_snapshot snapshot = {.pipelines = &generation->pipelines};
    for (const struct live_input *input = generation->inputs; input->stream; input++)
        if (input->stream->ingest.has_failed && !ingest_stop(&input->stream->ingest, NULL, &error))
            fail(service, &error);

    const struct status status = gather_status(service);
    if (status_socket)
        status_server_answer(status_socket, &status);
    snapshot.status = &status;
    for (size_t input = 0; input < status.input_count; input++)
        snapshot.excerpts[input] = hint_tracker_excerpt(generation->inputs[input].hint_tracker);
    monitor_serve(generation->monitor, has_http_client, snapshot);
    log_changes(service, &status, false);
    feed_watchdog(service);
}

// Switching from one generation to the next.

// The running rings must have been closed. A GPU may still fail meanwhile, and serving then starts
// workers on the CPU to finish its samples.
static void wait_for_workers(struct service *service)
{
    while (!workers_join(&service->workers, TICK_MS / 1e3) ||
           (!service->has_failed && workers_have_failed(&service->workers)))
        serve(service, 0);
    for (const struct live_input *input = service->running->inputs; input->stream; input++)
        input->stream->abandoned_samples += ring_read_counts(input->ring).waiting_samples;
}

// Cuts each input's stream, and waits until the workers are there. Gives the first sample after the
// cut for each input of `next`.
static void cut_streams(struct service *service, struct generation *next,
                        uint64_t next_samples[MAX_INPUTS + 1])
{
    struct generation *running = service->running;
    pipeline_set_mark_ending(&running->pipelines, &next->settings);
    for (size_t input = 0; input < running->settings.input_count; input++) {
        const size_t same = generation_find_input(next, running, input);
        struct error error;
        if (!live_input_cut(&running->inputs[input], &next->inputs[same], &next_samples[same],
                            &error))
            fail(service, &error);
    }
    wait_for_workers(service);
}

// Keeps the counts of the inputs and channels that end, for the totals. The workers must have
// ended.
static void retire(struct service *service, const struct settings *next)
{
    const struct settings *settings = &service->running->settings;
    const struct status status = shared_status_read(&service->workers.shared_status);
    for (size_t index = 0; index < settings->input_count; index++) {
        struct input_status input = {0};
        if (settings_find_same_input(next, &settings->inputs[index]) < next->input_count)
            continue;
        live_input_read_status(&service->running->inputs[index], &input);
        service->retired.samples += input.samples;
        service->retired.dropped_samples += input.dropped_samples;
    }
    for (size_t index = 0; index < settings->channel_count; index++) {
        if (settings_find_same_channel(next, settings, &settings->channels[index]))
            continue;
        service->retired.bits += status.channels[index].bits;
        service->retired.locked_bits += status.channels[index].locked_bits;
    }
}

// Closes the generation and zeroes it, to be the spare. Its memory lay between the other
// generation's blocks, so malloc returns that to the kernel only when asked.
static void end_generation(struct generation *generation, const struct generation *kept)
{
    generation_close(generation, kept);
    memset(generation, 0, sizeof *generation);
    malloc_trim(0);
}

// False if one of the spare's sockets could not be bound. It has taken over even then.
static bool switch_to_spare(struct service *service, struct error *error)
{
    struct generation *next = service->spare, *earlier = service->running;
    generation_log_channels(next);
    uint64_t next_samples[MAX_INPUTS + 1] = {0};
    if (earlier->inputs->stream)
        cut_streams(service, next, next_samples);
    retire(service, &next->settings);
    const bool are_bound = generation_take_over(next, earlier, next_samples, error);
    service->running = next;
    service->spare = earlier;

    struct ring *rings[MAX_INPUTS];
    for (size_t input = 0; input < MAX_INPUTS; input++)
        rings[input] = next->inputs[input].ring;
    struct error cause;
    if (!workers_start(&service->workers, &next->pipelines, rings, &service->stop_deadline_s,
                       &cause))
        fail(service, &cause);
    for (struct live_input *input = next->inputs; input->stream; input++)
        if (!live_input_start(input, &cause))
            fail(service, &cause);

    state_log_rearrange(&service->log, &earlier->settings, &next->settings);
    generation_settle(earlier, next);
    generation_log_losses(earlier, next);
    end_generation(earlier, next);
    return are_bound;
}

// Opening pipelines can take seconds, during which status and the watchdog must still be served.
static bool serve_meanwhile(void *context, struct error *error)
{
    struct service *service = context;
    if (service->running->inputs->stream)
        serve(service, 0);
    return !is_stopping(service) || error_set(error, "the daemon is stopping");
}

// The spare must have its settings. If this fails, it is zeroed again.
static bool open_spare(struct service *service, struct error *error)
{
    const struct opening_hook hook = {serve_meanwhile, service};
    if (generation_open(service->spare, service->running, &service->resources, hook, error))
        return true;
    generation_hang_up(service->spare, service->running);
    generation_settle(service->spare, service->running);
    end_generation(service->spare, service->running);
    return false;
}

// Stops the running generation and logs its totals. It remains to be closed.
static void stop_running(struct service *service)
{
    struct generation *generation = service->running, *none = service->spare;
    cut_streams(service, none, (uint64_t[MAX_INPUTS + 1]){0});
    generation_hang_up(generation, none);
    generation_settle(generation, none);
    const struct status status = gather_status(service);
    log_changes(service, &status, true);
    generation_log_losses(generation, none);
    generation_log_totals(&status, service->retired);
}

// The life of the service.

static void reload(struct service *service)
{
    struct reload_status *reloads = &service->reloads;
    sd_notify(0, "RELOADING=1");
    struct error error = {""};
    if (!settings_load(&service->spare->settings, service->config_path, service->assignments,
                       &error) ||
        !open_spare(service, &error)) {
        memset(service->spare, 0, sizeof *service->spare);
        reloads->refused++;
        reloads->last_error = error;
        log_if_room("reload refused, and the old settings run on: %s", error.text);
    } else {
        const bool are_bound = switch_to_spare(service, &error);
        reloads->applied++;
        reloads->last_error = are_bound ? (struct error){""} : error;
        if (!are_bound)
            log_if_room("%s; that socket stays closed until the next reload", error.text);
        generation_log_start(service->running, "reloaded");
    }
    if (!is_stopping(service))
        sd_notify(0, "READY=1");
}

static bool open_resources(struct service *service, struct error *error)
{
    const struct settings *settings = &service->spare->settings;
    struct service_resources *resources = &service->resources;
    return stop_signal_open(&resources->stop, error) &&
           (resources->zmq_context = sink_set_open_context(settings, error));
}

static void run(struct service *service)
{
    struct error error;
    if (!open_resources(service, &error) || !open_spare(service, &error)) {
        fail(service, &error);
        return;
    }
    if (!switch_to_spare(service, &error))
        fail(service, &error);
    if (!service->has_failed) {
        generation_log_start(service->running, "ready");
        sd_notify(0, "READY=1");
    }
    while (!is_stopping(service)) {
        if (reload_signal_take(service->reload_signal))
            reload(service);
        serve(service, TICK_MS);
    }
    stop_running(service);
}

enum outcome service_run(const char *config_path, const struct text_list *assignments)
{
    struct error error;
    struct service service = {config_path, assignments, clock_now_s(), .stop_deadline_s = HUGE_VAL};
    uint64_t watchdog_us;
    if (sd_watchdog_enabled(0, &watchdog_us) > 0)
        service.watchdog_period_s = (double)watchdog_us / 1e6 / FEEDS_PER_TIMEOUT;
    struct generation *generations = allocate_aligned(2 * sizeof *generations, &error);
    if (!generations || !reload_signal_open(&service.reload_signal, &error)) {
        free(generations);
        return command_complain(OUTCOME_FAILED, &error);
    }
    service.running = &generations[0];
    service.spare = &generations[1];
    if (!settings_load(&service.spare->settings, config_path, assignments, &error)) {
        free(generations);
        return command_complain(OUTCOME_REFUSED, &error);
    }
    run(&service);
    if (service.has_failed) // now, since freeing the memory of a GPU that has hung may hang too
        log_line("%s", service.error.text);

    generation_close(service.running, service.spare);
    // Ending the context is when the PUB sockets linger.
    message_socket_close(&(struct message_socket){.context = service.resources.zmq_context});
    free(generations);
    return service.has_failed ? OUTCOME_FAILED : OUTCOME_DONE;
}
