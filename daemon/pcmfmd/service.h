// The running daemon, from its start through any reloads to its stop.
#pragma once

#include "daemon/base/command.h"

// The settings come from that file and the arguments of --set, at the start and again on every
// SIGHUP. Returns OUTCOME_DONE after SIGTERM or SIGINT, and logs the cause of any other outcome.
enum outcome service_run(const char *config_path, const struct text_list *assignments);
