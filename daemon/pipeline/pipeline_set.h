// The pipelines of all channels. Each has the placement that placement.h resolves, unless its GPU
// does not work and its channels allow the host instead.
#pragma once

#include "daemon/pipeline/host_pipelines.h"

// Starts zeroed.
struct pipeline_set {
    const struct settings *settings;
    struct thread_budget threads;
    size_t count;
    struct pipeline *pipelines[MAX_CHANNELS];
    const struct pipeline *of_channel[MAX_CHANNELS]; // by position in the settings
    // Those whose GPU has failed. Freeing one may hang, so it is left until the program ends.
    struct pipeline *failed;
};

// What differs between the daemon and the tool.
struct pipeline_options {
    size_t gpu_block_samples;
    bool auto_is_cpu; // because that is faster for this input
    struct thread_budget threads;
    struct opening_hook hook;
};

// Opens pipelines for all the channels, except those that the `running` set has unchanged; that may
// be NULL. The settings must outlive the set. Close it even if this fails.
bool pipeline_set_open(struct pipeline_set *set, const struct pipeline_set *running,
                       const struct settings *settings, const struct output_routing *outputs,
                       struct pipeline_options options, struct error *error);
void pipeline_set_close(struct pipeline_set *set);

// NULL if there is none of that name.
const struct channel *pipeline_set_find_channel(const struct pipeline_set *set, const char *name);

// Replaces the failed pipeline at that index with pipelines on the host for its channels. They go
// on from `next_sample`, or from their diversity stage's, with the count of bits kept. The first
// takes the index, and the others are added. It fails if any of the channels requires a GPU.
bool pipeline_set_fall_back(struct pipeline_set *set, size_t index, uint64_t next_sample,
                            const struct error *cause, struct error *error);

// A reload takes three steps: open the new set beside the running one, mark and finish the channels
// that end, and take over the rest.

// Marks the channels that `next` removes or changes, for pipeline_finish_ending.
void pipeline_set_mark_ending(struct pipeline_set *running, const struct settings *next);

// Once those have finished: moves the other channels of `running` into the set
// with their pipelines, and starts the set's new pipelines at the next sample of their inputs.
void pipeline_set_take_over(struct pipeline_set *set, struct pipeline_set *running,
                            const struct output_routing *outputs, const uint64_t *next_samples);
