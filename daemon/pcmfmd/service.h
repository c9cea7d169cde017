// The running daemon. The calling thread starts the others, and then does all that must stay off
// the sample path: status, the log, systemd, signals and reloading.
#pragma once

#include "daemon/base/command.h"
#include "daemon/config/settings.h"

// Gives finished settings, at the start and again on every SIGHUP.
struct settings_loader {
    bool (*load)(const void *context, struct settings *settings, struct error *error);
    const void *context;
};

// Done after SIGTERM or SIGINT. It logs the cause of any other outcome.
enum outcome service_run(struct settings_loader loader);
