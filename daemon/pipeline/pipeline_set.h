// Gives every channel a pipeline: on a GPU where that is asked for and works, and else on the CPU.
#pragma once

#include "daemon/pipeline/pipeline.h"

// Starts zeroed.
struct pipeline_set {
    size_t count;
    struct pipeline *pipelines[MAX_CHANNELS];
    const struct pipeline *of_channel[MAX_CHANNELS];
};

// The settings must outlive the set. Close it even if this fails.
bool pipeline_set_open(struct pipeline_set *set, const struct settings *settings,
                       const struct output_plan *outputs, size_t gpu_block_samples,
                       struct error *error);
void pipeline_set_close(struct pipeline_set *set);
