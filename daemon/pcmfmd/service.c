#include "daemon/pcmfmd/service.h"

#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/pcmfmd/descriptors.h"
#include "daemon/pcmfmd/setup_log.h"
#include "daemon/pcmfmd/state.h"
#include "dsp/base/memory.h"

enum {
    MOST_ANCHORS = 4096, // far more than come in the time that a sample waits
};

static void reload(struct service *service)
{
    struct reload_status *reloads = &service->reloads;
    sd_notify(0, "RELOADING=1");
    struct error error = {""};
    const struct settings_loader *loader = &service->loader;
    if (!loader->load(loader->context, &service->spare->settings, &error) ||
        !service_open_spare(service, &error)) {
        memset(service->spare, 0, sizeof *service->spare);
        reloads->refused++;
        reloads->last_error = error;
        log_if_room("reload refused, and the old settings run on: %s", error.text);
    } else {
        const bool is_whole = service_change_over(service, &error);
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
    descriptors_allow_all();
    const struct settings *settings = &service->spare->settings;
    struct grounds *grounds = &service->grounds;
    const struct anchor undated = {.sample_rate_hz = settings->input.sample_rate_hz};
    grounds->timeline = timeline_create(undated, MOST_ANCHORS, error);
    ingest_init(&service->ingest, grounds->timeline);
    return grounds->timeline && stop_signal_open(&grounds->stop, error) &&
           (grounds->publishers_context = sink_set_open_context(settings, error));
}

static void run(struct service *service)
{
    struct error error;
    if (!open_grounds(service, &error) || !service_open_spare(service, &error)) {
        service_fail(service, &error);
        return;
    }
    if (!service_change_over(service, &error))
        service_fail(service, &error);
    if (!service->has_failed) {
        setup_log_start(service->running, "ready");
        sd_notify(0, "READY=1");
    }
    while (service->stop_deadline_s == HUGE_VAL) {
        if (reload_signal_take(service->reload_signal))
            reload(service);
        service_serve(service, TICK_MS);
    }
    service_wind_down(service);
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

    setup_close(service.running, service.spare);
    message_socket_close(&(struct message_socket){.context = service.grounds.publishers_context});
    timeline_destroy(service.grounds.timeline);
    free(setups);
    return service.has_failed ? OUTCOME_FAILED : OUTCOME_DONE;
}
