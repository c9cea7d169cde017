// Gives every channel a pipeline: on a GPU where that is asked for and works, and else on the CPU.
#pragma once

#include "daemon/pipeline/pipeline.h"

// Starts zeroed.
struct pipeline_set {
    const struct settings *settings;
    size_t count;
    struct pipeline *pipelines[MAX_CHANNELS];
    const struct pipeline *of_channel[MAX_CHANNELS];
    // Those whose GPU has failed. Freeing one may hang, so that waits for the program's end.
    struct pipeline *latest_wreck;
};

// The settings must outlive the set. Close it even if this fails.
bool pipeline_set_open(struct pipeline_set *set, const struct settings *settings,
                       const struct output_plan *outputs, size_t gpu_block_samples,
                       struct error *error);
void pipeline_set_close(struct pipeline_set *set);

// NULL if there is none of that name.
const struct channel *pipeline_set_find_channel(const struct pipeline_set *set, const char *name);

// At an index that the set has, or at the next.
void pipeline_set_place(struct pipeline_set *set, size_t index, struct pipeline *pipeline);

// Gives each channel of a pipeline that has failed one of its own on the CPU, which goes on with
// the count of bits from `next_sample`. The first takes its index, and the others are added. False
// if any of the channels insists on a GPU.
bool pipeline_set_fall_back(struct pipeline_set *set, size_t index, uint64_t next_sample,
                            const struct error *cause, struct error *error);

// New settings take effect in these three steps.

// Pipelines are slow to open on a busy machine, so the caller gets a turn before each. It gives up
// by returning false, with an error. Zeroed, it does nothing.
struct interlude {
    bool (*take)(void *context, struct error *error);
    void *context;
};

// The same as opening, but only for the channels that `running` does not have as they are.
bool pipeline_set_open_beside(struct pipeline_set *set, const struct pipeline_set *running,
                              const struct settings *settings, const struct output_plan *outputs,
                              size_t gpu_block_samples, struct interlude interlude,
                              struct error *error);

// Marks the channels that `next` does not have as they are, for pipeline_wind_up.
void pipeline_set_mark_ending(struct pipeline_set *running, const struct settings *next);

// Once `running` has wound up at `next_sample`: takes its other channels with their pipelines, and
// has the set's own begin there.
void pipeline_set_take_over(struct pipeline_set *set, struct pipeline_set *running,
                            const struct output_plan *outputs, uint64_t next_sample);
