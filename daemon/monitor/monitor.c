// The monitor's HTTP server. It runs libmicrohttpd from its caller's poll loop. A token bucket
// limits the CPU time that clients get: while it is empty, their sockets are left out of the poll,
// and they wait.
#include "daemon/monitor/monitor.h"

#include <arpa/inet.h>
#include <limits.h>
#include <microhttpd.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/monitor/token_bucket.h"
#include "daemon/net/stream_socket.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

// 1.5 % of a core is about twice what ten open pages take. The capacity lets a page of 64
// channels load at once. The longest wait is half of IDLE_CONNECTION_S, so that a waiting client is
// not dropped.
static const struct token_bucket CPU_BUDGET = {.share = 0.015, .capacity_s = 0.03, .max_wait_s = 5};
static const double CACHE_S = 0.2; // the status figures are means over about as long

enum {
    MAX_CONNECTIONS = 1024,         // with their buffers, 16 MiB
    CONNECTION_BYTES = 16 << 10,    // enough for the head of any browser's request
    DESCRIPTORS_PER_CONNECTION = 4, // three in four are kept for sockets and recordings
    IDLE_CONNECTION_S = 10,
};

static const char PLAIN_TEXT[] = "text/plain; charset=utf-8";
static const char *const HEADERS[][2] = {
    {MHD_HTTP_HEADER_ALLOW, "GET, HEAD"},
    {MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
    {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'"},
    {"X-Content-Type-Options", "nosniff"},
};

struct cached_answer {
    struct MHD_Response *response; // or NULL. Connections share it, and the last one frees it.
    struct phrase argument;
    double fresh_until_s;
};

struct monitor {
    struct endpoint endpoint;
    struct path host_names;    // monitor.hosts
    struct MHD_Daemon *daemon; // NULL until it listens
    struct token_bucket budget;
    double charged_until_s;                    // on the thread's CPU clock
    bool has_cut_wait_short;                   // the caller's poll ended early for our sake
    struct cached_answer answers[ROUTE_COUNT]; // each route's latest
    struct route_data data;
};

static size_t without_last_dot(const char *name, size_t length)
{
    return length - (length > 0 && name[length - 1] == '.');
}

static bool is_named(const char *host, const char *name, size_t length)
{
    length = without_last_dot(name, length);
    return length > 0 && without_last_dot(host, strlen(host)) == length &&
           strncasecmp(host, name, length) == 0;
}

static bool is_listed(const char *host, const char *list)
{
    for (size_t length; *(list += strspn(list, NAME_SEPARATORS)); list += length) {
        length = strcspn(list, NAME_SEPARATORS);
        if (is_named(host, list, length))
            return true;
    }
    return false;
}

// Whether a Host header (RFC 9110, section 7.2) gives an address, localhost, this host's own name
// or a listed one, with or without a port. That defeats DNS rebinding: a web site can make its name
// resolve to this host, but the browser still sends that name.
static bool is_own_host(const char *header, const char *listed)
{
    const bool is_ipv6 = header[0] == '[';
    const char *first = header + is_ipv6, *end = first + strcspn(first, is_ipv6 ? "]" : ":");
    const char *port = end + (*end == ']');
    struct phrase host;
    struct in6_addr address;
    if ((*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")])) ||
        snprintf(host.text, sizeof host.text, "%.*s", (int)(end - first), first) >=
            (int)sizeof host.text)
        return false;
    if (is_ipv6)
        return inet_pton(AF_INET6, host.text, &address) == 1;
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own - 1);
    return inet_pton(AF_INET, host.text, &address) == 1 || is_listed(host.text, "localhost") ||
           is_named(host.text, own, strlen(own)) || is_named(host.text, own, strcspn(own, ".")) ||
           is_listed(host.text, listed);
}

// It frees `owned`, which is the text or NULL.
static struct MHD_Response *respond_with(const char *text, char *owned, const char *media_type)
{
    const struct MHD_IoVec body = {text, strlen(text)};
    struct MHD_Response *response = MHD_create_response_from_iovec(&body, 1, free, owned);
    if (!response) {
        free(owned);
        return NULL;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    for (size_t index = 0; index < COUNT_OF(HEADERS); index++)
        MHD_add_response_header(response, HEADERS[index][0], HEADERS[index][1]);
    return response;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned code, const char *reason)
{
    struct MHD_Response *response = respond_with(reason, NULL, PLAIN_TEXT);
    const enum MHD_Result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

// Spends the CPU time that has been used since the last charge. Returns whether any is left.
static bool charge(struct monitor *monitor)
{
    const double now_s = clock_read_s(CLOCK_THREAD_CPUTIME_ID);
    token_bucket_spend(&monitor->budget, now_s - monitor->charged_until_s);
    monitor->charged_until_s = now_s;
    return token_bucket_has_tokens(&monitor->budget, clock_now_s());
}

static enum MHD_Result follow_route(struct monitor *monitor, size_t index,
                                    struct MHD_Connection *connection)
{
    const struct route *route = &ROUTES[index];
    const char *given =
        route->argument_name
            ? MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, route->argument_name)
            : NULL;
    const struct phrase argument = phrase_format("%s", given ? given : "");

    struct cached_answer *answer = &monitor->answers[index];
    if (!answer->response || clock_now_s() >= answer->fresh_until_s ||
        strcmp(argument.text, answer->argument.text) != 0) {
        // One MHD_run serves every waiting request, and cannot be broken off. If each has another
        // argument, the cache does not help, so the budget is checked here too.
        if (route->argument_name && !charge(monitor))
            return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "Too busy; ask again.\n");
        monitor->data.argument = argument;
        char *written = route->write ? route->write(&monitor->data) : NULL;
        const char *text = route->write ? written : route->text;
        MHD_destroy_response(answer->response);
        *answer =
            (struct cached_answer){text ? respond_with(text, written, route->media_type) : NULL,
                                   argument, clock_now_s() + CACHE_S};
    }
    return answer->response ? MHD_queue_response(connection, MHD_HTTP_OK, answer->response)
                            : refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "Out of memory.\n");
}

// libmicrohttpd calls this for a request's head, for each part of its body, and at its end.
// Answering before the end closes the connection, so only a refusal does that.
static enum MHD_Result take_request(void *context, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *body, size_t *body_bytes, void **has_begun)
{
    (void)version, (void)body;
    struct monitor *monitor = context;
    // Every browser sends the header, so a request without one does not come from a web page.
    const char *host =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    if (host && !is_own_host(host, monitor->host_names.text))
        return refuse(
            connection, MHD_HTTP_FORBIDDEN,
            "Not served under this name; use an address, or add the name to monitor.hosts.\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Read-only: use GET or HEAD.\n");
    if (*body_bytes > 0)
        return MHD_NO;
    if (!*has_begun) {
        *has_begun = monitor;
        return MHD_YES;
    }
    for (size_t index = 0; index < ROUTE_COUNT; index++)
        if (strcmp(path, ROUTES[index].path) == 0)
            return follow_route(monitor, index, connection);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "No such page; try /, /status or /metrics.\n");
}

static unsigned connection_limit(void)
{
    struct rlimit descriptors = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return (unsigned)fewer(descriptors.rlim_cur / DESCRIPTORS_PER_CONNECTION, MAX_CONNECTIONS);
}

struct monitor *monitor_create(const struct endpoint *endpoint, struct error *error)
{
    struct monitor *monitor = allocate_aligned(sizeof *monitor, error);
    if (!monitor)
        return NULL;
    monitor->endpoint = *endpoint;
    monitor->budget = CPU_BUDGET;
    if (periodogram_open(&monitor->data.spectrum, SPECTRUM_BINS, &base_kernels_plain, error))
        return monitor;
    monitor_destroy(monitor);
    return NULL;
}

void monitor_destroy(struct monitor *monitor)
{
    if (!monitor)
        return;
    if (monitor->daemon)
        MHD_stop_daemon(monitor->daemon);
    for (size_t index = 0; index < ROUTE_COUNT; index++)
        MHD_destroy_response(monitor->answers[index].response);
    periodogram_close(&monitor->data.spectrum);
    free(monitor);
}

bool monitor_listen(struct monitor *monitor, double deadline_s, struct error *error)
{
    if (monitor->daemon)
        return true;
    const int fd = stream_socket_listen_tcp(&monitor->endpoint, deadline_s, error);
    if (fd < 0)
        return false;
    monitor->daemon = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, take_request, monitor,
                                       MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                                       connection_limit(), MHD_OPTION_CONNECTION_MEMORY_LIMIT,
                                       (size_t)CONNECTION_BYTES, MHD_OPTION_CONNECTION_TIMEOUT,
                                       (unsigned)IDLE_CONNECTION_S, MHD_OPTION_END);
    return monitor->daemon || error_set(error, "cannot serve on %s: libmicrohttpd did not start",
                                        monitor->endpoint.text);
}

const struct endpoint *monitor_listens_on(const struct monitor *monitor)
{
    return monitor && monitor->daemon ? &monitor->endpoint : NULL;
}

void monitor_take_settings(struct monitor *monitor, const struct settings *settings)
{
    monitor->data.spectrum.kernels = base_kernels_for(simd_level_of(settings->channels));
    monitor->host_names = settings->monitor_hosts;
    history_rearrange(&monitor->data.history, settings);
}

// libmicrohttpd has a timeout of its own, for idle connections and for work that no socket signals.
struct http_wait monitor_wait(struct monitor *monitor, long longest_ms)
{
    struct http_wait wait = {-1, longest_ms};
    if (!monitor_listens_on(monitor))
        return wait;
    MHD_UNSIGNED_LONG_LONG due_ms;
    if (token_bucket_has_tokens(&monitor->budget, clock_now_s())) {
        wait.fd = MHD_get_daemon_info(monitor->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
        if (MHD_get_timeout(monitor->daemon, &due_ms) == MHD_YES)
            wait.longest_ms = (long)fewer(due_ms, (size_t)longest_ms);
    }
    monitor->has_cut_wait_short = wait.longest_ms < longest_ms;
    monitor->charged_until_s = clock_read_s(CLOCK_THREAD_CPUTIME_ID);
    return wait;
}

// This runs even without input. Once libmicrohttpd has been at its limit of connections, it watches
// its listener again only after a further run.
void monitor_serve(struct monitor *monitor, bool has_input, struct monitor_snapshot snapshot)
{
    if (!monitor_listens_on(monitor))
        return;
    history_observe(&monitor->data.history, snapshot.status);
    if (!token_bucket_has_tokens(&monitor->budget, clock_now_s()))
        return;
    // If the server woke the caller, it pays for the caller's whole turn. Otherwise it pays from
    // here.
    if (!has_input && !monitor->has_cut_wait_short)
        monitor->charged_until_s = clock_read_s(CLOCK_THREAD_CPUTIME_ID);
    monitor->data.snapshot = snapshot;
    MHD_run(monitor->daemon);
    charge(monitor);
}
