// Runs every pipeline over a capture, each on a worker's thread.
#pragma once

#include "daemon/pipeline/pipeline_set.h"
#include "daemon/source/input.h"

struct worker_pool_job {
    const struct pipeline_set *pipelines;
    struct source *source; // which has been started
    struct stop_signal stop;
    size_t threads; // that may work at once, or 0 for all cores; each pipeline gets one in any case
    struct input_observer observer; // sees the samples of a source that can be read only once
    bool shows_progress;            // on standard error
};

// Returns at the end of the capture or after a signal to stop, with all outputs finished. Unless it
// fails, `status` then describes the whole run, but for its uptime and its hints.
bool worker_pool_run(const struct worker_pool_job *job, struct status *status, struct error *error);
