// An outlet that is a PUB socket. A subscriber that falls too far behind misses messages, and holds
// up nobody else.
#pragma once

#include "daemon/sink/sink.h"

// It must hang up before the ZeroMQ context ends.
struct sink *publisher_open(struct sink_request settings, void *context, struct error *error);
