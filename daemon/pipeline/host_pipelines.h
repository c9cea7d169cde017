// Gives channels their pipelines on the host: one with a channelizer for those that gain by it, and
// one each for the others.
#pragma once

#include "daemon/pipeline/pipeline.h"

// Pipelines are slow to open on a busy machine, so this is called before each, to let the caller do
// its other work. It cancels the opening by returning false with an error. It may be all zeros.
struct opening_hook {
    bool (*take)(void *context, struct error *error);
    void *context;
};

static inline bool opening_hook_call(struct opening_hook hook, struct error *error)
{
    return !hook.take || hook.take(hook.context, error);
}

// How many threads a band gets.
struct thread_budget {
    size_t most;
    bool is_paced; // the input comes in real time, so only as many as it takes to keep up
};

struct host_pipelines {
    size_t channel_count, count;
    struct channel *channels[MAX_CHANNELS]; // the caller fills these in
    struct pipeline *pipelines[MAX_CHANNELS];
};

// The channels must share their samples. The pipelines then own the channels. If this fails, there
// is none, and the channels are unchanged.
bool host_pipelines_open(struct host_pipelines *host, struct thread_budget threads,
                         struct opening_hook hook, struct error *error);
