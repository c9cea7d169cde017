// A read-only HTTP server on libmicrohttpd. It has no thread, never waits for a client, and takes
// no more than a small share of its caller's time.
#pragma once

#include "daemon/base/endpoint.h"
#include "daemon/monitor/host_names.h"

struct http_route {
    const char *path; // NULL ends a list
    const char *media_type;
    const char *text; // if it never changes; or else:
    // Returns text from malloc, or NULL if memory ran out. That answers all who ask the same within
    // a moment. The argument is empty if there was none.
    char *(*write)(void *context, const char *argument);
    const char *argument_name; // in the query; or NULL
};

// For the caller's next poll.
struct http_wait {
    int fd; // to be watched for input; or -1
    long longest_ms;
};

struct http_server;

// It borrows the routes and the names. A port that is in use is waited for until the deadline, by
// clock_now_s.
struct http_server *http_server_open(const struct endpoint *endpoint,
                                     const struct http_route *routes,
                                     const struct host_names *names, double deadline_s,
                                     struct error *error);

// Also for NULL.
void http_server_close(struct http_server *server);

struct http_wait http_server_wait(struct http_server *server, long longest_ms);

// After that poll, and at least some times a second. The context goes to the routes.
void http_server_serve(struct http_server *server, bool has_input, void *context);
