#include "daemon/pipeline/pipeline_set.h"

#include "daemon/config/compare.h"
#include "dsp/base/memory.h"

struct opening {
    struct pipeline_set *set;
    const struct settings *settings;
    const struct output_plan *outputs;
    size_t gpu_block_samples;
    struct interlude interlude;
};

void pipeline_set_place(struct pipeline_set *set, size_t index, struct pipeline *pipeline)
{
    set->pipelines[index] = pipeline;
    set->count += index == set->count;
    for (size_t member = 0; member < pipeline->channel_count; member++)
        set->of_channel[pipeline->channels[member]->position] = pipeline;
}

const struct channel *pipeline_set_find_channel(const struct pipeline_set *set, const char *name)
{
    for (size_t index = 0; index < set->count; index++) {
        const struct pipeline *pipeline = set->pipelines[index];
        for (size_t member = 0; member < pipeline->channel_count; member++)
            if (strcmp(pipeline->channels[member]->config->name, name) == 0)
                return pipeline->channels[member];
    }
    return NULL;
}

static bool open_backend(const struct opening *opening, const struct channel_group *group,
                         struct pipeline *pipeline, struct error *error)
{
    struct cuda_channel wanted[MAX_CHANNELS] = {0};
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        struct channel *channel = pipeline->channels[index];
        wanted[index].settings = backend_settings(&opening->settings->input, channel->config);
        wanted[index].sink = channel_sink(channel);
    }
    if (group->placement == PLACEMENT_WHOLE_GPU)
        return backend_open_gpu(&pipeline->backend, wanted, pipeline->channel_count,
                                opening->gpu_block_samples, group->device_index, error);
    return backend_open_host(&pipeline->backend, &wanted[0].settings, wanted[0].sink,
                             group->placement, group->device_index, error);
}

// `reason` is why this kind was chosen, or NULL if the settings left no choice.
static bool add_pipeline(const struct opening *opening, const struct channel_group *group,
                         const char *reason, struct error *error)
{
    if (opening->interlude.take && !opening->interlude.take(opening->interlude.context, error))
        return false;
    struct pipeline *pipeline = allocate_aligned(sizeof *pipeline, error);
    if (!pipeline)
        return false;
    bool is_open = true;
    for (size_t index = 0; is_open && index < group->count; index++) {
        struct channel *channel = pipeline->channels[index] =
            allocate_aligned(sizeof *channel, error);
        pipeline->channel_count += channel != NULL;
        is_open = channel && channel_open(channel, opening->settings, group->members[index],
                                          opening->outputs, error);
    }
    if (!is_open || !open_backend(opening, group, pipeline, error)) {
        pipeline_destroy(pipeline);
        return false;
    }
    if (reason)
        phrase_append(&pipeline->backend.choice, ", because %s", reason);
    pipeline_set_place(opening->set, opening->set->count, pipeline);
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
    if (group->placement == PLACEMENT_HOST)
        return add_pipeline(opening, group, NULL, error);

    const struct channel_config *insistent = find_insistent(opening->settings, group);
    struct error cause;
    if (add_pipeline(opening, group, insistent ? NULL : "it is there and works", &cause))
        return true;
    if (insistent)
        return error_set(error, "%s is cuda, but %s",
                         settings_path(insistent, KEYS[KEY_DETECTOR_BACKEND].name).text,
                         cause.text);
    for (size_t index = 0; index < group->count; index++) {
        const struct channel_group alone = {PLACEMENT_HOST, .count = 1,
                                            .members = {group->members[index]}};
        if (!add_pipeline(opening, &alone, cause.text, error))
            return false;
    }
    return true;
}

static void leave_out_running(struct channel_group *group, const struct settings *settings,
                              const struct settings *running)
{
    size_t count = 0;
    for (size_t index = 0; index < group->count; index++)
        if (!settings_find_same_channel(running, settings,
                                        &settings->channels[group->members[index]]))
            group->members[count++] = group->members[index];
    group->count = count;
}

bool pipeline_set_open_beside(struct pipeline_set *set, const struct pipeline_set *running,
                              const struct settings *settings, const struct output_plan *outputs,
                              size_t gpu_block_samples, struct interlude interlude,
                              struct error *error)
{
    set->settings = settings;
    const struct opening opening = {set, settings, outputs, gpu_block_samples, interlude};
    struct channel_group groups[MAX_CHANNELS];
    const size_t count = place_channels(settings->channels, settings->channel_count, groups);
    for (struct channel_group *group = groups; group < groups + count; group++) {
        if (running->settings)
            leave_out_running(group, settings, running->settings);
        if (group->count > 0 && !add_group(&opening, group, error))
            return false;
    }
    return true;
}

bool pipeline_set_open(struct pipeline_set *set, const struct settings *settings,
                       const struct output_plan *outputs, size_t gpu_block_samples,
                       struct error *error)
{
    return pipeline_set_open_beside(set, &(struct pipeline_set){0}, settings, outputs,
                                    gpu_block_samples, (struct interlude){0}, error);
}

void pipeline_set_close(struct pipeline_set *set)
{
    while (set->count > 0)
        pipeline_destroy(set->pipelines[--set->count]);
    for (struct pipeline *wreck; (wreck = set->latest_wreck); pipeline_destroy(wreck))
        set->latest_wreck = wreck->earlier_wreck;
}
