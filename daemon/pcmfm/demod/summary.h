// What `pcmfm demod` tells its user at the end: a summary of each channel, and the daemon's hints.
// The diagnosis makes those from one excerpt, which is the middle of a file or the start of a
// stream. If a channel has had no good lock, it also makes a brief scan.
#pragma once

#include "daemon/base/ring.h"
#include "daemon/pipeline/pipeline_set.h"
#include "daemon/source/source.h"
#include "daemon/status/hints.h"

void summary_log(const struct status *status, const struct pipeline_set *set,
                 struct source *const *sources);

// Of one input. Starts zeroed.
struct diagnosis {
    size_t input;
    struct settings *settings; // the view of that input
    struct stop_signal stop;
    uint8_t *samples;
    size_t count;
    struct hints hints;
};

// Close it even if this fails.
bool diagnosis_open(struct diagnosis *diagnosis, const struct settings *settings, size_t input,
                    struct stop_signal stop, struct error *error);
void diagnosis_close(struct diagnosis *diagnosis);

// For the observer of a stream's input. The context is the diagnosis.
void diagnosis_take_samples(void *context, const struct sample_block *block);

// Adds the hints to the status of the whole run.
bool diagnosis_conclude(struct diagnosis *diagnosis, struct source *source, struct status *status,
                        struct error *error);
