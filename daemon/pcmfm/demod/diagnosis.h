// The daemon's hints for a capture, from one excerpt: the middle of a file, or a stream's start.
#pragma once

#include "daemon/pipeline/status.h"
#include "daemon/source/file/capture.h"
#include "daemon/status/hints.h"

// Starts zeroed.
struct diagnosis {
    const struct settings *settings;
    uint8_t *samples;
    size_t count, capacity;
    struct hints hints;
};

// The settings must outlive it. Close it even if this fails.
bool diagnosis_open(struct diagnosis *diagnosis, const struct settings *settings,
                    struct error *error);
void diagnosis_close(struct diagnosis *diagnosis);

// For a stream's samples, as they are read.
void diagnosis_offer(struct diagnosis *diagnosis, struct sample_run run);

// Gives the status of the whole capture its hints.
bool diagnosis_conclude(struct diagnosis *diagnosis, struct capture *capture, struct status *status,
                        struct error *error);
