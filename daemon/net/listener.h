// A listening TCP socket.
#pragma once

#include "daemon/base/endpoint.h"

// Its descriptor, which never blocks; or -1. A port that is in use is waited for until the
// deadline, by clock_now_s.
int listener_open(const struct endpoint *endpoint, double deadline_s, struct error *error);
