// Opens the pipelines, replaces one whose GPU has failed, and carries them over a reload.
#include "daemon/pipeline/pipeline_set.h"

#include "daemon/config/compare.h"
#include "daemon/pipeline/band.h"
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
    // The channels for the host are gathered first, since they may share a channelizer.
    bool is_for_host[MAX_CHANNELS];
    struct error host_reasons[MAX_CHANNELS]; // empty if the settings left no choice
};

static bool open_on_gpu(const struct opening *opening, const struct channel_group *group,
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
        wanted[index].settings = receiver_settings_of(settings, channel->config);
        wanted[index].sink = channel_sink(channel);
    }
    if (group->placement == PLACEMENT_WHOLE_GPU)
        return backend_open_gpu(&pipeline->backend, wanted, group->count,
                                opening->options.gpu_block_samples, group->device_index, error);
    return backend_open_host(&pipeline->backend, &wanted[0].settings, wanted[0].sink,
                             group->placement, group->device_index, error);
}

// `reason` is why the group has this placement, or NULL if the settings left no choice.
static bool add_on_gpu(const struct opening *opening, const struct channel_group *group,
                       const char *reason, struct error *error)
{
    if (!opening_hook_call(opening->options.hook, error))
        return false;
    struct pipeline *pipeline = allocate_aligned(sizeof *pipeline, error);
    if (!pipeline)
        return false;
    if (!open_on_gpu(opening, group, pipeline, error)) {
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

static void leave_for_host(struct opening *opening, const struct channel_group *group,
                           const char *reason)
{
    for (size_t index = 0; index < group->count; index++) {
        opening->is_for_host[group->members[index]] = true;
        error_set(&opening->host_reasons[group->members[index]], "%s", reason);
    }
}

static const char *why_on_host(const struct channel_config *channel)
{
    if (channel->takes_bits)
        return "";
    if (is_wide_fsk(channel))
        return "so wide an index needs it";
    return channel->detector.backend == BACKEND_AUTO ? "a GPU would be no faster here" : "";
}

// Tries the group's placement. If its GPU does not work, the channels are left for the host.
static bool add_group(struct opening *opening, const struct channel_group *group,
                      struct error *error)
{
    if (group->placement == PLACEMENT_HOST) {
        leave_for_host(opening, group,
                       why_on_host(&opening->set->settings->channels[group->members[0]]));
        return true;
    }

    const struct channel_config *gpu_only = find_gpu_only(opening->set->settings, group);
    struct error cause;
    if (add_on_gpu(opening, group, gpu_only ? NULL : "it is there and works", &cause))
        return true;
    if (gpu_only)
        return error_set(error, "%s is cuda, but %s",
                         settings_path(gpu_only, KEYS[KEY_DETECTOR_BACKEND].name).text, cause.text);
    leave_for_host(opening, group, cause.text);
    return true;
}

// A band has the reason of a channel that could have run on a GPU, if it has one.
static void give_reason(const struct opening *opening, struct pipeline *pipeline)
{
    const char *reason = "";
    for (size_t member = 0; !*reason && member < pipeline->channel_count; member++)
        if (!pipeline->band || !is_wide_fsk(pipeline->channels[member]->config))
            reason = opening->host_reasons[pipeline->channels[member]->position].text;
    if (*reason)
        phrase_append(&pipeline->backend.choice, ", because %s", reason);
}

// Opens the channel at `first`, and the later ones that share its samples.
static bool add_on_host(struct opening *opening, size_t first, struct error *error)
{
    struct pipeline_set *set = opening->set;
    const struct channel_config *channels = set->settings->channels;
    struct host_pipelines host = {0};
    bool worked = true;
    for (size_t position = first; worked && position < set->settings->channel_count; position++) {
        if (!opening->is_for_host[position] ||
            !share_samples(&channels[first], &channels[position]))
            continue;
        opening->is_for_host[position] = false;
        host.channels[host.channel_count] =
            channel_create(set->settings, position, opening->outputs, error);
        worked = host.channels[host.channel_count] != NULL;
        host.channel_count += worked;
    }
    if (!worked || !host_pipelines_open(&host, set->threads, opening->options.hook, error)) {
        while (host.channel_count > 0)
            channel_destroy(host.channels[--host.channel_count]);
        return false;
    }
    for (size_t index = 0; index < host.count; index++) {
        give_reason(opening, host.pipelines[index]);
        put_pipeline(set, set->count, host.pipelines[index]);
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
    set->threads = options.threads;
    struct opening opening = {.set = set, .outputs = outputs, .options = options};
    struct channel_group groups[MAX_CHANNELS];
    const size_t count =
        place_channels(settings->channels, settings->channel_count, options.auto_is_cpu, groups);
    for (struct channel_group *group = groups; group < groups + count; group++) {
        if (running && running->settings)
            leave_out_running(group, settings, running->settings);
        if (group->count > 0 && !add_group(&opening, group, error))
            return false;
    }
    for (size_t position = 0; position < settings->channel_count; position++)
        if (opening.is_for_host[position] && !add_on_host(&opening, position, error))
            return false;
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

// The samples that the GPU had taken but not decided become a gap, so the count of bits goes on.
static void resume(struct pipeline *replacement, uint64_t next_sample, const struct error *cause)
{
    // Channels that shared a receiver began together.
    const uint64_t own_sample = next_sample - replacement->channels[0]->first_sample;
    struct input_gap gaps[MAX_CHANNELS] = {0};
    struct bit_boundary reached[MAX_CHANNELS];
    replacement->next_sample = next_sample;
    for (size_t member = 0; member < replacement->channel_count; member++) {
        struct channel *channel = replacement->channels[member];
        const uint64_t lost_samples =
            (uint64_t)fmax((double)own_sample - channel->reached.sample, 0);
        channel->tuning.receiver_offset_hz =
            receiver_settings_of(channel->settings, channel->config).frequency_offset_hz;
        channel->fallback_cause = *cause;
        channel->fallback = (struct fallback_status){channel->fallback_cause.text, lost_samples};
        reached[member] = channel->reached;
        gaps[member] =
            (struct input_gap){(double)(next_sample - lost_samples), (double)next_sample};
        channel_begin_gap(channel, gaps[member]);
    }
    if (replacement->band)
        band_resume(replacement->band, reached, own_sample);
    else
        backend_resume(&replacement->backend, replacement->channels[0]->reached, own_sample);
    for (size_t member = 0; member < replacement->channel_count; member++)
        channel_end_gap(replacement->channels[member], gaps[member]);
}

bool pipeline_set_fall_back(struct pipeline_set *set, size_t index, uint64_t next_sample,
                            const struct error *cause, struct error *error)
{
    struct pipeline *failed = set->pipelines[index];
    struct host_pipelines host = {.channel_count = failed->channel_count};
    if (failed->channels[0]->diversity)
        next_sample = diversity_stage_next_sample(failed->channels[0]->diversity);
    *error = *cause;
    for (size_t member = 0; member < failed->channel_count; member++) {
        host.channels[member] = failed->channels[member];
        if (host.channels[member]->config->detector.backend != BACKEND_AUTO)
            return false;
    }
    if (!host_pipelines_open(&host, set->threads, (struct opening_hook){0}, error))
        return false;
    for (size_t at = 0; at < host.count; at++) {
        resume(host.pipelines[at], next_sample, cause);
        put_pipeline(set, at == 0 ? index : set->count, host.pipelines[at]);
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
        if (channel->is_ending) { // only a band or a GPU's receiver has several
            pipeline->backend.receiver->remove_channel(pipeline->backend.receiver, kept);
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
                            const struct output_routing *outputs, const uint64_t *next_samples)
{
    for (size_t index = 0; index < set->count; index++) {
        const struct channel *first = set->pipelines[index]->channels[0];
        const uint64_t next_sample = first->diversity ? 0 : next_samples[first->config->inputs[0]];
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
