#include "daemon/pipeline/host_pipelines.h"

#include "daemon/pipeline/band.h"
#include "daemon/pipeline/band_plan.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

// A live band's threads are planned to be this busy. That leaves room for noise, which costs more
// than a signal, for the estimate's error, and for their waiting for each other.
static const double PLANNED_LOAD = 0.33;

static size_t count_threads(const struct band_plan *plan, struct thread_budget threads)
{
    const size_t most = fewer(threads.most, BAND_MOST_THREADS);
    return threads.is_paced ? fewer(most, (size_t)ceil(plan->cost / PLANNED_LOAD)) : most;
}

static struct pipeline *add_pipeline(struct host_pipelines *host, struct opening_hook hook,
                                     struct error *error)
{
    struct pipeline *pipeline =
        opening_hook_call(hook, error) ? allocate_aligned(sizeof *pipeline, error) : NULL;
    if (pipeline)
        host->pipelines[host->count++] = pipeline;
    return pipeline;
}

static bool open_alone(struct pipeline *pipeline, struct channel *channel,
                       const struct receiver_settings *settings, struct error *error)
{
    pipeline->channels[pipeline->channel_count++] = channel;
    if (channel->config->takes_bits) { // it has no receiver
        phrase_append(&pipeline->backend.choice, "cpu");
        return true;
    }
    return backend_open_host(&pipeline->backend, settings, channel_sink(channel), PLACEMENT_HOST, 0,
                             error);
}

static bool open_band(struct pipeline *pipeline, const struct host_pipelines *host,
                      const struct receiver_settings *settings, const struct band_plan *plan,
                      size_t threads, struct error *error)
{
    struct band_channel members[MAX_CHANNELS];
    for (size_t index = 0; index < host->channel_count; index++) {
        struct channel *channel = host->channels[index];
        if (plan->decimations[index] == 0)
            continue;
        members[pipeline->channel_count] =
            (struct band_channel){settings[index], channel_sink(channel), plan->decimations[index],
                                  .may_move = channel->config->signal.frequency_hz.is_set};
        pipeline->channels[pipeline->channel_count++] = channel;
    }
    pipeline->band =
        band_create(members, pipeline->channel_count, plan->most_decimation, threads, error);
    pipeline->backend = (struct backend){.placement = PLACEMENT_HOST, .receiver = pipeline->band};
    phrase_append(&pipeline->backend.choice, "cpu (%s), behind a shared channelizer",
                  simd_level_name(settings->simd));
    return pipeline->band != NULL;
}

bool host_pipelines_open(struct host_pipelines *host, struct thread_budget threads,
                         struct opening_hook hook, struct error *error)
{
    struct receiver_settings settings[MAX_CHANNELS] = {0};
    for (size_t index = 0; index < host->channel_count; index++)
        settings[index] =
            receiver_settings_of(host->channels[index]->settings, host->channels[index]->config);
    const struct band_plan plan = host->channels[0]->diversity
                                      ? (struct band_plan){0}
                                      : band_plan_make(settings, host->channel_count);

    struct pipeline *pipeline;
    bool worked = plan.most_decimation == 0 || ((pipeline = add_pipeline(host, hook, error)) &&
                                                open_band(pipeline, host, settings, &plan,
                                                          count_threads(&plan, threads), error));
    for (size_t index = 0; worked && index < host->channel_count; index++)
        worked = plan.decimations[index] > 0 ||
                 ((pipeline = add_pipeline(host, hook, error)) &&
                  open_alone(pipeline, host->channels[index], &settings[index], error));
    while (!worked && host->count > 0) {
        pipeline = host->pipelines[--host->count];
        pipeline->channel_count = 0;
        pipeline_destroy(pipeline);
    }
    return worked;
}
