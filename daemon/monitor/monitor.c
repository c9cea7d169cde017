#include "daemon/monitor/monitor.h"

#include "daemon/monitor/history.h"
#include "daemon/monitor/page_files.h"
#include "daemon/monitor/scope.h"
#include "daemon/status/metrics.h"
#include "daemon/status/status_table.h"
#include "dsp/base/memory.h"

struct monitor {
    struct endpoint endpoint;
    struct host_names names;
    struct http_server *server; // NULL until it listens
    struct monitor_scene scene; // while it serves
    struct periodogram spectrum;
    struct history history;
};

static char *to_text(json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(object);
    return text;
}

static char *write_status(void *context, const char *unused)
{
    (void)unused;
    const struct monitor *monitor = context;
    return status_to_json(monitor->scene.status);
}

static char *write_metrics(void *context, const char *unused)
{
    (void)unused;
    const struct monitor *monitor = context;
    json_t *status = status_to_object(monitor->scene.status);
    char *text = status ? metrics_from_status(status) : NULL;
    json_decref(status);
    return text;
}

static char *write_spectrum(void *context, const char *unused)
{
    (void)unused;
    struct monitor *monitor = context;
    const struct monitor_scene *scene = &monitor->scene;
    return to_text(scope_spectrum(&monitor->spectrum, scene->excerpt, scene->pipelines->settings,
                                  scene->status->input.stream.center_frequency_hz));
}

static char *write_eye(void *context, const char *name)
{
    const struct monitor *monitor = context;
    const struct channel *channel = pipeline_set_find_channel(monitor->scene.pipelines, name);
    return to_text(scope_eye(channel ? channel->eye : NULL));
}

static char *write_history(void *context, const char *first_second)
{
    const struct monitor *monitor = context;
    return to_text(history_to_object(&monitor->history, strtoull(first_second, NULL, 10)));
}

static const char JSON[] = "application/json";
static const char SCRIPT[] = "text/javascript; charset=utf-8";

static const struct http_route ROUTES[] = {
    {"/status", JSON, .write = write_status},
    {"/metrics", METRICS_MEDIA_TYPE, .write = write_metrics},
    {"/", "text/html; charset=utf-8", .text = PAGE_HTML},
    {"/page/style.css", "text/css; charset=utf-8", .text = PAGE_STYLE},
    {"/page/icon.svg", "image/svg+xml", .text = PAGE_ICON},
    {"/page/main.js", SCRIPT, .text = PAGE_MAIN_SCRIPT},
    {"/page/panels.js", SCRIPT, .text = PAGE_PANELS_SCRIPT},
    {"/page/plots.js", SCRIPT, .text = PAGE_PLOTS_SCRIPT},
    {"/page/wording.js", SCRIPT, .text = PAGE_WORDING_SCRIPT},
    {"/page/spectrum", JSON, .write = write_spectrum},
    {"/page/eye", JSON, .write = write_eye, .argument_name = "channel"},
    {"/page/history", JSON, .write = write_history, .argument_name = "from"},
    {0},
};

struct monitor *monitor_create(const struct endpoint *endpoint, struct error *error)
{
    struct monitor *monitor = allocate_aligned(sizeof *monitor, error);
    if (!monitor)
        return NULL;
    monitor->endpoint = *endpoint;
    if (periodogram_open(&monitor->spectrum, SCOPE_BINS, &base_kernels_plain, error))
        return monitor;
    monitor_destroy(monitor);
    return NULL;
}

void monitor_destroy(struct monitor *monitor)
{
    if (!monitor)
        return;
    http_server_close(monitor->server);
    periodogram_close(&monitor->spectrum);
    free(monitor);
}

bool monitor_listen(struct monitor *monitor, double deadline_s, struct error *error)
{
    return monitor->server || (monitor->server = http_server_open(
                                   &monitor->endpoint, ROUTES, &monitor->names, deadline_s, error));
}

const struct endpoint *monitor_listens_on(const struct monitor *monitor)
{
    return monitor && monitor->server ? &monitor->endpoint : NULL;
}

void monitor_take_settings(struct monitor *monitor, const struct settings *settings)
{
    monitor->spectrum.kernels = base_kernels_for(simd_level_of(settings->channels));
    monitor->names = host_names_gather(&settings->monitor_hosts);
    history_rearrange(&monitor->history, settings);
}

struct http_wait monitor_wait(struct monitor *monitor, long longest_ms)
{
    return monitor_listens_on(monitor) ? http_server_wait(monitor->server, longest_ms)
                                       : (struct http_wait){-1, longest_ms};
}

void monitor_serve(struct monitor *monitor, bool has_input, struct monitor_scene scene)
{
    if (!monitor_listens_on(monitor))
        return;
    history_observe(&monitor->history, scene.status);
    monitor->scene = scene;
    http_server_serve(monitor->server, has_input, monitor);
}
