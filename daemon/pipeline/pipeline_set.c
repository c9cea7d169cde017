// Opens the pipelines, replaces one whose GPU has failed, and carries them over a reload.
#include "daemon/pipeline/pipeline_set.h"

#include "daemon/config/compare.h"
#include "dsp/base/memory.h"

// Puts the pipeline at an index that the set has, or at the next.
static void put_pipeline(struct pipeline_set *set, size_t index, struct pipeline *pipeline)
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

// Opening and closing.

struct opening {
    struct pipeline_set *set;
    const struct output_routing *outputs;
    struct pipeline_options options;
};

static bool open_pipeline(const struct opening *opening, const struct channel_group *group,
                          struct pipeline *pipeline, struct error *error)
{
    const struct settings *settings = opening->set->settings;
    struct cuda_channel wanted[MAX_CHANNELS] = {0};
    for (size_t index = 0; index < group->count; index++) {
        struct channel *channel =
            channel_create(settings, group->members[index], opening->outputs, error);
        if (!channel)
            return false;
        pipeline->channels[pipeline->channel_count++] = channel;
        wanted[index].settings = backend_settings(&settings->input, channel->config);
        wanted[index].sink = channel_sink(channel);
    }
    if (group->placement == PLACEMENT_WHOLE_GPU)
        return backend_open_gpu(&pipeline->backend, wanted, group->count,
                                opening->options.gpu_block_samples, group->device_index, error);
    return backend_open_host(&pipeline->backend, &wanted[0].settings, wanted[0].sink,
                             group->placement, group->device_index, error);
}

// `reason` is why the group has this placement, or NULL if the settings left no choice.
static bool add_pipeline(const struct opening *opening, const struct channel_group *group,
                         const char *reason, struct error *error)
{
    const struct opening_hook *hook = &opening->options.hook;
    if (hook->take && !hook->take(hook->context, error))
        return false;
    struct pipeline *pipeline = allocate_aligned(sizeof *pipeline, error);
    if (!pipeline)
        return false;
    if (!open_pipeline(opening, group, pipeline, error)) {
        pipeline_destroy(pipeline);
        return false;
    }
    if (reason)
        phrase_append(&pipeline->backend.choice, ", because %s", reason);
    put_pipeline(opening->set, opening->set->count, pipeline);
    return true;
}

// The first of the group's channels that may not fall back to the host, or NULL.
static const struct channel_config *find_gpu_only(const struct settings *settings,
                                                  const struct channel_group *group)
{
    for (size_t index = 0; index < group->count; index++)
        if (settings->channels[group->members[index]].detector.backend == BACKEND_CUDA)
            return &settings->channels[group->members[index]];
    return NULL;
}

static const char *why_on_host(const struct channel_config *channel)
{
    if (is_wide_fsk(channel))
        return "so wide an index needs it";
    return channel->detector.backend == BACKEND_AUTO ? "a GPU would be no faster here" : NULL;
}

// Tries the group's placement. If its GPU does not work, each channel gets a pipeline on the host.
static bool add_group(const struct opening *opening, const struct channel_group *group,
                      struct error *error)
{
    if (group->placement == PLACEMENT_HOST)
        return add_pipeline(opening, group,
                            why_on_host(&opening->set->settings->channels[group->members[0]]),
                            error);

    const struct channel_config *gpu_only = find_gpu_only(opening->set->settings, group);
    struct error cause;
    if (add_pipeline(opening, group, gpu_only ? NULL : "it is there and works", &cause))
        return true;
    if (gpu_only)
        return error_set(error, "%s is cuda, but %s",
                         settings_path(gpu_only, KEYS[KEY_DETECTOR_BACKEND].name).text, cause.text);
    for (size_t index = 0; index < group->count; index++) {
        const struct channel_group alone = {
            .placement = PLACEMENT_HOST, .count = 1, .members = {group->members[index]}};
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

bool pipeline_set_open(struct pipeline_set *set, const struct pipeline_set *running,
                       const struct settings *settings, const struct output_routing *outputs,
                       struct pipeline_options options, struct error *error)
{
    set->settings = settings;
    const struct opening opening = {set, outputs, options};
    struct channel_group groups[MAX_CHANNELS];
    const size_t count =
        place_channels(settings->channels, settings->channel_count, options.auto_is_cpu, groups);
    for (struct channel_group *group = groups; group < groups + count; group++) {
        if (running && running->settings)
            leave_out_running(group, settings, running->settings);
        if (group->count > 0 && !add_group(&opening, group, error))
            return false;
    }
    return true;
}

void pipeline_set_close(struct pipeline_set *set)
{
    while (set->count > 0)
        pipeline_destroy(set->pipelines[--set->count]);
    for (struct pipeline *failed; (failed = set->failed); pipeline_destroy(failed))
        set->failed = failed->next_failed;
}

// Falling back from a GPU that has failed.

// Its receiver feeds the channel, but it does not own the channel yet.
static struct pipeline *open_replacement(const struct input_config *input, struct channel *channel,
                                         struct error *error)
{
    struct pipeline *pipeline = allocate_aligned(sizeof *pipeline, error);
    const struct receiver_settings settings = backend_settings(input, channel->config);
    channel->receiver_offset_hz = settings.frequency_offset_hz;
    if (pipeline && !backend_open_host(&pipeline->backend, &settings, channel_sink(channel),
                                       PLACEMENT_HOST, 0, error)) {
        pipeline_destroy(pipeline);
        return NULL;
    }
    return pipeline;
}

// The samples that the GPU had taken but not decided become a gap, so the count of bits goes on.
static void resume_channel(struct pipeline *replacement, struct channel *channel,
                           uint64_t next_sample, const struct error *cause)
{
    replacement->channels[replacement->channel_count++] = channel;
    replacement->next_sample = next_sample;
    const uint64_t own_sample = next_sample - channel->first_sample;
    const uint64_t lost_samples = (uint64_t)fmax((double)own_sample - channel->reached.sample, 0);
    channel->fallback_cause = *cause;
    channel->fallback = (struct fallback_status){channel->fallback_cause.text, lost_samples};

    const struct input_gap gap = {(double)(next_sample - lost_samples), (double)next_sample};
    channel_begin_gap(channel, gap);
    backend_resume(&replacement->backend, channel->reached, own_sample);
    channel_end_gap(channel, gap);
}

bool pipeline_set_fall_back(struct pipeline_set *set, size_t index, uint64_t next_sample,
                            const struct error *cause, struct error *error)
{
    struct pipeline *failed = set->pipelines[index], *replacements[MAX_CHANNELS];
    size_t count = 0;
    *error = *cause;
    while (count < failed->channel_count &&
           failed->channels[count]->config->detector.backend == BACKEND_AUTO &&
           (replacements[count] =
                open_replacement(&set->settings->input, failed->channels[count], error)))
        count++;
    if (count < failed->channel_count) {
        while (count > 0)
            pipeline_destroy(replacements[--count]);
        return false;
    }
    for (size_t member = 0; member < count; member++) {
        resume_channel(replacements[member], failed->channels[member], next_sample, cause);
        put_pipeline(set, member == 0 ? index : set->count, replacements[member]);
    }
    failed->channel_count = 0;
    failed->next_failed = set->failed;
    set->failed = failed;
    return true;
}

// Carrying pipelines over a reload.

void pipeline_set_mark_ending(struct pipeline_set *running, const struct settings *next)
{
    for (size_t index = 0; index < running->count; index++) {
        const struct pipeline *pipeline = running->pipelines[index];
        for (size_t member = 0; member < pipeline->channel_count; member++) {
            struct channel *channel = pipeline->channels[member];
            channel->is_ending =
                !settings_find_same_channel(next, running->settings, channel->config);
        }
    }
}

// Moves a running pipeline into the set, less its channels that are ending. If they all are, it
// does nothing and returns false.
static bool adopt(struct pipeline_set *set, const struct settings *earlier,
                  struct pipeline *pipeline, const struct output_routing *outputs)
{
    if (pipeline_count_ending(pipeline) == pipeline->channel_count)
        return false;
    size_t kept = 0;
    for (size_t member = 0; member < pipeline->channel_count; member++) {
        struct channel *channel = pipeline->channels[member];
        if (channel->is_ending) { // only a GPU's receiver has several
            backend_remove_channel(&pipeline->backend, kept);
            channel_destroy(channel);
            continue;
        }
        const struct channel_config *same =
            settings_find_same_channel(set->settings, earlier, channel->config);
        channel_take_settings(channel, set->settings, (size_t)(same - set->settings->channels),
                              outputs);
        pipeline->channels[kept++] = channel;
    }
    pipeline->channel_count = kept;
    put_pipeline(set, set->count, pipeline);
    return true;
}

void pipeline_set_take_over(struct pipeline_set *set, struct pipeline_set *running,
                            const struct output_routing *outputs, uint64_t next_sample)
{
    for (size_t index = 0; index < set->count; index++) {
        set->pipelines[index]->next_sample = next_sample;
        for (size_t member = 0; member < set->pipelines[index]->channel_count; member++) {
            struct channel *channel = set->pipelines[index]->channels[member];
            channel->first_sample = next_sample;
            channel->decided_samples = (double)next_sample;
        }
    }
    size_t left = 0;
    for (size_t index = 0; index < running->count; index++)
        if (!adopt(set, running->settings, running->pipelines[index], outputs))
            running->pipelines[left++] = running->pipelines[index];
    running->count = left;
    set->failed = running->failed;
    running->failed = NULL;
}
