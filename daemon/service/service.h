// The running daemon. The calling thread starts the others, and then does all that must stay off
// the sample path: status, the log, systemd and signals.
#pragma once

#include <stdbool.h>

#include "daemon/config/settings.h"

// Returns true after SIGTERM or SIGINT, and false on a failure, whose cause it logs.
bool service_run(const struct settings *settings);
