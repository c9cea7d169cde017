// A read-only HTTP server on libmicrohttpd. It has no thread, never waits for a client, and takes
// no more than a small share of its caller's time.
#pragma once

#include <stddef.h>

#include "daemon/base/endpoint.h"

struct http_route {
    const char *path;
    const char *media_type;
    const char *text; // the body, if it never changes
    // Otherwise this returns the body from malloc, or NULL if memory ran out. The server caches it
    // for a moment. The argument is empty if the request had none.
    char *(*write)(void *context, const char *argument);
    const char *argument_name; // of the query parameter that `write` gets; or NULL
};

// For the caller's next poll.
struct http_wait {
    int fd; // to be watched for input; or -1
    long longest_ms;
};

struct http_server;

// It borrows the routes, and the list of further host names that it answers to. It waits for a port
// that is in use until the deadline, by clock_now_s.
struct http_server *http_server_open(const struct endpoint *endpoint,
                                     const struct http_route *routes, size_t count,
                                     const char *host_names, double deadline_s,
                                     struct error *error);

// It accepts NULL.
void http_server_close(struct http_server *server);

// Says what the caller's poll must watch, and shortens its timeout if need be.
struct http_wait http_server_wait(struct http_server *server, long longest_ms);

// Call it after that poll, and at least a few times a second. The context goes to the routes.
void http_server_serve(struct http_server *server, bool has_input, void *context);
