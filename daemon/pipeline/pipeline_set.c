#include "daemon/pipeline/pipeline_set.h"

#include <stdlib.h>

#include "daemon/pipeline/placement.h"

struct opening {
    struct pipeline_set *set;
    const struct settings *settings;
    const struct output_plan *outputs;
    size_t gpu_block_samples;
};

static void destroy(struct pipeline *pipeline)
{
    backend_close(&pipeline->backend);
    for (size_t index = 0; index < pipeline->channel_count; index++)
        channel_close(&pipeline->channels[index]);
    free(pipeline);
}

static bool open_backend(const struct opening *opening, struct pipeline *pipeline,
                         enum backend_kind kind, struct error *error)
{
    struct cuda_channel wanted[MAX_CHANNELS] = {0};
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        struct channel *channel = &pipeline->channels[index];
        wanted[index].settings = backend_settings(&opening->settings->input, channel->config);
        wanted[index].sink = channel_sink(channel);
    }
    const struct channel_config *first = &opening->settings->channels[pipeline->channels->position];
    const int device_index = (int)first->detector.device;
    if (pipeline->is_wholly_on_gpu)
        return backend_open_gpu(&pipeline->backend, wanted, pipeline->channel_count,
                                opening->gpu_block_samples, device_index, error);
    return backend_open_host(&pipeline->backend, &wanted[0].settings, wanted[0].sink, kind,
                             device_index, error);
}

// `reason` is why this kind was chosen, or NULL if the settings left no choice.
static bool add_pipeline(const struct opening *opening, const struct channel_group *group,
                         enum backend_kind kind, const char *reason, struct error *error)
{
    struct pipeline *pipeline = calloc(1, sizeof *pipeline + group->count * sizeof(struct channel));
    if (!pipeline)
        return error_set(error, "out of memory for the pipeline");
    pipeline->is_wholly_on_gpu = group->is_wholly_on_gpu;
    pipeline->channel_count = group->count;
    const size_t *members = group->members;
    bool is_open = true;
    for (size_t index = 0; is_open && index < group->count; index++)
        is_open = channel_open(&pipeline->channels[index], opening->settings, members[index],
                               opening->outputs, error);
    if (!is_open || !open_backend(opening, pipeline, kind, error)) {
        destroy(pipeline);
        return false;
    }
    if (reason)
        phrase_append(&pipeline->backend.choice, ", because %s", reason);

    struct pipeline_set *set = opening->set;
    set->pipelines[set->count++] = pipeline;
    for (size_t index = 0; index < group->count; index++)
        set->of_channel[members[index]] = pipeline;
    return true;
}

// The first of the group's channels that will not fall back to the CPU, or NULL.
static const struct channel_config *find_insistent(const struct settings *settings,
                                                   const struct channel_group *group)
{
    for (size_t index = 0; index < group->count; index++)
        if (settings->channels[group->members[index]].detector.backend == BACKEND_CUDA)
            return &settings->channels[group->members[index]];
    return NULL;
}

static bool add_group(const struct opening *opening, const struct channel_group *group,
                      struct error *error)
{
    if (opening->settings->channels[group->members[0]].detector.backend == BACKEND_CPU)
        return add_pipeline(opening, group, BACKEND_CPU, NULL, error);

    const struct channel_config *insistent = find_insistent(opening->settings, group);
    struct error cause;
    if (add_pipeline(opening, group, BACKEND_CUDA, insistent ? NULL : "it is there and works",
                     &cause))
        return true;
    if (insistent)
        return error_set(error, "%s is cuda, but %s",
                         settings_path(insistent, KEYS[KEY_DETECTOR_BACKEND].name).text,
                         cause.text);
    for (size_t index = 0; index < group->count; index++) {
        const struct channel_group alone = {.count = 1, .members = {group->members[index]}};
        if (!add_pipeline(opening, &alone, BACKEND_CPU, cause.text, error))
            return false;
    }
    return true;
}

bool pipeline_set_open(struct pipeline_set *set, const struct settings *settings,
                       const struct output_plan *outputs, size_t gpu_block_samples,
                       struct error *error)
{
    const struct opening opening = {set, settings, outputs, gpu_block_samples};
    struct channel_group groups[MAX_CHANNELS];
    const size_t count = place_channels(settings->channels, settings->channel_count, groups);
    for (size_t index = 0; index < count; index++)
        if (!add_group(&opening, &groups[index], error))
            return false;
    return true;
}

void pipeline_set_close(struct pipeline_set *set)
{
    while (set->count > 0)
        destroy(set->pipelines[--set->count]);
}
