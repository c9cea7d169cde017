// Runs every pipeline over a capture, on as many cores as it is given, or one for each.
#pragma once

#include "daemon/pcmfm/demod/diagnosis.h"
#include "daemon/pipeline/pipeline_set.h"
#include "daemon/source/file/capture.h"

// Called on the caller's thread some five times a second, with recent figures.
struct progress_sink {
    void (*show)(void *context, const struct status *status);
    void *context;
};

// How many this process may run on.
size_t crew_count_cores(void);

// Returns at the end of the capture or after a signal to stop, with all outputs finished. Unless it
// fails, `status` then describes the whole run, but for its uptime and its hints.
bool crew_run(const struct pipeline_set *set, struct capture *capture, struct diagnosis *diagnosis,
              size_t threads, struct progress_sink progress, struct status *status,
              struct error *error);
