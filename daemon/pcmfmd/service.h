// The running daemon, from its start through any reloads to its stop.
#pragma once

#include "daemon/base/command.h"
#include "daemon/config/settings.h"

// Gives validated settings, at the start and again on every SIGHUP.
struct settings_loader {
    bool (*load)(const void *context, struct settings *settings, struct error *error);
    const void *context;
};

// Returns OUTCOME_DONE after SIGTERM or SIGINT. It logs the cause of any other outcome.
enum outcome service_run(struct settings_loader loader);
