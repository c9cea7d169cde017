// The names that the monitor answers to. A web page can have its own site's name resolve to this
// host (DNS rebinding), but the browser still gives that name in the Host header.
#pragma once

#include <limits.h>

#include "daemon/base/field.h"

struct host_names {
    char own[HOST_NAME_MAX + 1];
    struct path listed; // as monitor.hosts has them
};

struct host_names host_names_gather(const struct path *listed);

// Whether the header gives an address, localhost or one of the names, with or without a port.
bool host_names_admit(const struct host_names *names, const char *header);
