#include "daemon/monitor/http_server.h"

#include <microhttpd.h>
#include <sys/resource.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/monitor/token_bucket.h"
#include "daemon/net/stream_socket.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

// What can be saved up lets a page of 64 channels load at once. A client must not wait for so long
// that it is taken to be idle.
static const struct allowance ALLOWANCE = {.share = 0.015, .most_s = 0.03, .longest_wait_s = 5};
static const double FRESH_S = 0.2; // the figures are means over as long

enum {
    MOST_CONNECTIONS = 1024,
    CONNECTION_BYTES = 16 << 10,    // which hold a request's head
    DESCRIPTORS_PER_CONNECTION = 4, // the others are kept for sockets and recordings
    IDLE_CONNECTION_S = 10,
};

static const char PLAIN_TEXT[] = "text/plain; charset=utf-8";
static const char *const HEADERS[][2] = {
    {MHD_HTTP_HEADER_ALLOW, "GET, HEAD"},
    {MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
    {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'"},
    {"X-Content-Type-Options", "nosniff"},
};

struct answer {
    struct MHD_Response *response; // or NULL. Connections share it, and the last one frees it.
    struct phrase argument;
    double fresh_until_s;
};

struct http_server {
    struct MHD_Daemon *daemon;
    struct allowance allowance;
    double charged_until_s; // on the thread's own clock
    bool has_cut_wait_short;
    void *context;
    const struct host_names *names;
    const struct http_route *routes;
    size_t route_count;
    struct answer answers[]; // each route's latest
};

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

// Returns whether any allowance is left.
static bool charge(struct http_server *server)
{
    const double now_s = clock_read_s(CLOCK_THREAD_CPUTIME_ID);
    allowance_spend(&server->allowance, now_s - server->charged_until_s);
    server->charged_until_s = now_s;
    return allowance_has_some(&server->allowance, clock_now_s());
}

static enum MHD_Result follow_route(struct http_server *server, size_t index,
                                    struct MHD_Connection *connection)
{
    const struct http_route *route = &server->routes[index];
    const char *given =
        route->argument_name
            ? MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, route->argument_name)
            : NULL;
    struct phrase argument = {""};
    phrase_append(&argument, "%s", given ? given : "");

    struct answer *answer = &server->answers[index];
    if (!answer->response || clock_now_s() >= answer->fresh_until_s ||
        strcmp(argument.text, answer->argument.text) != 0) {
        // A run cannot be broken off, and each of its requests may have another argument.
        if (route->argument_name && !charge(server))
            return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "Too busy; ask again.\n");
        char *written = route->write ? route->write(server->context, argument.text) : NULL;
        const char *text = route->write ? written : route->text;
        MHD_destroy_response(answer->response);
        *answer = (struct answer){text ? respond_with(text, written, route->media_type) : NULL,
                                  argument, clock_now_s() + FRESH_S};
    }
    return answer->response ? MHD_queue_response(connection, MHD_HTTP_OK, answer->response)
                            : refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "Out of memory.\n");
}

// Called for a request's head, for each part of any body, and at its end. An answer before that
// closes the connection.
static enum MHD_Result take_request(void *context, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *body, size_t *body_bytes, void **has_begun)
{
    (void)version, (void)body;
    struct http_server *server = context;
    // Every browser sends the header, so a request without one is no web page's.
    const char *host =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    if (host && !host_names_admit(server->names, host))
        return refuse(
            connection, MHD_HTTP_FORBIDDEN,
            "Not served under this name; use an address, or add the name to monitor.hosts.\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Read-only: use GET or HEAD.\n");
    if (*body_bytes > 0)
        return MHD_NO;
    if (!*has_begun) {
        *has_begun = server;
        return MHD_YES;
    }
    for (size_t index = 0; index < server->route_count; index++)
        if (strcmp(path, server->routes[index].path) == 0)
            return follow_route(server, index, connection);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "No such page; try /, /status or /metrics.\n");
}

static unsigned most_connections(void)
{
    struct rlimit descriptors = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return (unsigned)fewer(descriptors.rlim_cur / DESCRIPTORS_PER_CONNECTION, MOST_CONNECTIONS);
}

struct http_server *http_server_open(const struct endpoint *endpoint,
                                     const struct http_route *routes,
                                     const struct host_names *names, double deadline_s,
                                     struct error *error)
{
    size_t count = 0;
    while (routes[count].path)
        count++;
    struct http_server *server =
        allocate_aligned(sizeof *server + count * sizeof *server->answers, error);
    const int fd = server ? stream_socket_listen_tcp(endpoint, deadline_s, error) : -1;
    if (fd < 0) {
        free(server);
        return NULL;
    }
    *server = (struct http_server){
        .allowance = ALLOWANCE, .names = names, .routes = routes, .route_count = count};
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, most_connections(), NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_CONNECTION_S, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, take_request, server,
                                      MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (server->daemon)
        return server;
    free(server);
    error_set(error, "cannot serve on %s: libmicrohttpd did not start", endpoint->text);
    return NULL;
}

void http_server_close(struct http_server *server)
{
    if (!server)
        return;
    MHD_stop_daemon(server->daemon);
    for (size_t index = 0; index < server->route_count; index++)
        MHD_destroy_response(server->answers[index].response);
    free(server);
}

// libmicrohttpd names a time for dropping a silent connection, and for work that no socket tells
// of.
struct http_wait http_server_wait(struct http_server *server, long longest_ms)
{
    struct http_wait wait = {-1, longest_ms};
    MHD_UNSIGNED_LONG_LONG due_ms;
    if (allowance_has_some(&server->allowance, clock_now_s())) {
        wait.fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
        if (MHD_get_timeout(server->daemon, &due_ms) == MHD_YES)
            wait.longest_ms = (long)fewer(due_ms, (size_t)longest_ms);
    }
    server->has_cut_wait_short = wait.longest_ms < longest_ms;
    server->charged_until_s = clock_read_s(CLOCK_THREAD_CPUTIME_ID);
    return wait;
}

// It runs without input too: after a spell at the limit of connections, only a further run has
// libmicrohttpd watch its listener again.
void http_server_serve(struct http_server *server, bool has_input, void *context)
{
    if (!allowance_has_some(&server->allowance, clock_now_s()))
        return;
    if (!has_input && !server->has_cut_wait_short) // or else the caller's whole turn is on us
        server->charged_until_s = clock_read_s(CLOCK_THREAD_CPUTIME_ID);
    server->context = context;
    MHD_run(server->daemon);
    charge(server);
}
