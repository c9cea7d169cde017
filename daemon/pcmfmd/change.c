// From one setup to the next, or to none.
#include <malloc.h>
#include <string.h>

#include "daemon/config/compare.h"
#include "daemon/pcmfmd/state.h"

// The running ring must have been closed. Mending may start workers anew.
static void wait_for_workers(struct service *service)
{
    struct error error;
    while (!workers_join(&service->workers, TICK_MS / 1e3) ||
           (!service->has_failed && workers_have_failed(&service->workers, &error)))
        service_serve(service, 0);
    service->abandoned_samples += ring_read_counts(service->running->ring).waiting_samples;
}

static void start_ingest(struct service *service, const struct setup *setup)
{
    struct error error;
    if (!ingest_start(&service->ingest, setup_ingest_plan(setup), &error))
        service_fail(service, &error);
}

// Cuts the stream between two samples: those before go to the running setup, and those after wait
// in the next one's ring. Returns the first of them once the workers have got there.
static uint64_t cut_stream(struct service *service, struct setup *next)
{
    struct setup *running = service->running;
    const bool keeps_source = next->source == running->source;
    struct error error;
    const struct ingest_plan plan = setup_ingest_plan(next);
    if (!ingest_stop(&service->ingest, next->source ? &plan : NULL, &error))
        service_fail(service, &error);
    const uint64_t next_sample = service->ingest.input.next_sample;
    pipeline_set_mark_ending(&running->pipelines, &next->settings);
    if (next->ring) {
        ring_succeed(next->ring, running->ring);
        service->newest_ring = next->ring;
    } else {
        ring_close(running->ring);
    }
    if (keeps_source)
        start_ingest(service, next);
    wait_for_workers(service);
    return next_sample;
}

// Once the workers have ended.
static void retire_channels(struct service *service, const struct settings *next)
{
    const struct settings *settings = &service->running->settings;
    const struct status status = status_board_read(&service->workers.workplace.board);
    for (size_t index = 0; index < settings->channel_count; index++) {
        if (settings_find_same_channel(next, settings, &settings->channels[index]))
            continue;
        service->retired.bits += status.channels[index].bits;
        service->retired.locked_bits += status.channels[index].locked_bits;
    }
}

// It becomes the zeroed spare. Its memory lay among that of the other, where malloc would keep it.
static void end_setup(struct setup *setup, const struct setup *spared)
{
    setup_close(setup, spared);
    memset(setup, 0, sizeof *setup);
    malloc_trim(0);
}

bool service_change_over(struct service *service, struct error *error)
{
    struct setup *next = service->spare, *earlier = service->running;
    setup_log_channels(next);
    const uint64_t next_sample = earlier->ring ? cut_stream(service, next) : 0;
    retire_channels(service, &next->settings);
    const bool is_whole = setup_take_over(next, earlier, next_sample, error);
    service->running = next;
    service->spare = earlier;
    service->newest_ring = next->ring;

    struct error cause;
    if (!workers_start(&service->workers, &next->pipelines, next->ring,
                       next->settings.input.sample_rate_hz, &cause))
        service_fail(service, &cause);
    service->workers.workplace.deadline_s = service->stop_deadline_s;
    if (!service->ingest.is_running)
        start_ingest(service, next);

    state_log_rearrange(&service->log, &earlier->settings, &next->settings);
    setup_settle(earlier, next);
    setup_log_losses(earlier, next);
    end_setup(earlier, next);
    return is_whole;
}

static bool serve_meanwhile(void *context, struct error *error)
{
    struct service *service = context;
    if (service->running->ring)
        service_serve(service, 0);
    return service->stop_deadline_s == HUGE_VAL || error_set(error, "the daemon is stopping");
}

bool service_open_spare(struct service *service, struct error *error)
{
    const struct interlude interlude = {serve_meanwhile, service};
    if (setup_open(service->spare, service->running, &service->grounds, interlude, error))
        return true;
    setup_hang_up(service->spare, service->running);
    setup_settle(service->spare, service->running);
    end_setup(service->spare, service->running);
    return false;
}

void service_wind_down(struct service *service)
{
    struct setup *setup = service->running, *none = service->spare;
    cut_stream(service, none);
    setup_hang_up(setup, none);
    setup_settle(setup, none);
    const struct status status = service_gather_status(service);
    service_log_changes(service, &status, true);
    setup_log_losses(setup, none);
    setup_log_totals(&status, service->retired);
}
