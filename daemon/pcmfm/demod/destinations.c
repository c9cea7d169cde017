// Names the files of `pcmfm demod`, refuses names that would do harm, and makes a sink for each.
#include "daemon/pcmfm/demod/destinations.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/source/file/file_name.h"

// Leaves the channel the first output, for --output, and then those to which --set gives a file.
// The first output may be among those too.
static bool keep_files(struct channel_config *channel, struct error *error)
{
    const struct channel_config given = *channel;
    struct phrase left = {""};
    channel->output_count = 1;
    for (size_t position = 0; position < given.output_count; position++) {
        const struct output_config *output = &given.outputs[position];
        if (output->sink.file.text[0] && channel->output_count == MAX_OUTPUTS)
            return error_set(error, "--set: with --output, there are over %d files", MAX_OUTPUTS);
        if (output->sink.file.text[0])
            channel->outputs[channel->output_count++] = *output;
        else if (position > 0)
            phrase_append(&left, "%soutput.%zu", left.text[0] ? ", " : "", position);
    }
    if (left.text[0])
        log_line("%s%sleaving %s to the daemon; demod writes only --output and the files that "
                 "--set names",
                 given.is_listed ? given.name : "", given.is_listed ? ": " : "", left.text);
    return true;
}

// `output` is NULL for the report, which belongs to no channel.
static bool add_file(struct destinations *destinations, const char *flag, const char *pattern,
                     const char *channel, struct output_config *output, struct error *error)
{
    const size_t index = destinations->count++;
    struct tool_file *file = &destinations->names[index];
    file->pattern = pattern;
    file->file = &destinations->files[index];
    destinations->paths[index] = file->path;
    if (output)
        output->sink.tool_file = file;
    phrase_append(&destinations->flags[index], "%s", flag);
    if (!file_pattern_fill(pattern, channel, destinations->start_utc_ns, file->path))
        return error_set(error, "%s: is too long; expected under %d bytes", flag, PATH_MAX);
    if (file_name_is_chapter_10(file->path) && !(output && output->format == OUTPUT_CH10))
        return error_set(error, "%s: %s is a name for Chapter 10; expected another name%s", flag,
                         file->path, output ? ", or ch10 for that output's format" : "");
    for (size_t other = 0; other < index; other++)
        if (strcmp(destinations->paths[other], file->path) == 0)
            return error_set(error, "%s and %s are the same file", destinations->flags[other].text,
                             flag);
    return true;
}

static bool add_channel(struct destinations *destinations, struct channel_config *channel,
                        const char *first_pattern, struct error *error)
{
    struct output_config *output = channel->outputs;
    struct phrase flag = {""};
    phrase_append(&flag, "--set %s", settings_path(channel, "output.file").text);
    bool is_named = add_file(destinations, "--output", first_pattern, channel->name, output, error);
    while (is_named && ++output < channel->outputs + channel->output_count)
        is_named =
            add_file(destinations, flag.text, output->sink.file.text, channel->name, output, error);
    return is_named;
}

static bool add_files(struct destinations *destinations, const char *output, const char *report,
                      struct settings *settings, struct error *error)
{
    if (settings->channel_count > 1 && !strstr(output, CHANNEL_MARK))
        return error_set(error,
                         "--output: %zu channels need a file each; expected " CHANNEL_MARK
                         " in the path, as in flight-" CHANNEL_MARK ".bits",
                         settings->channel_count);
    if (is_flag(settings->top.mentions[KEY_INPUT_RECORD]) && settings->input.record.text[0])
        return error_set(error, "--set: input.record: only the daemon records its input");
    for (size_t index = 0; index < settings->channel_count; index++)
        if (!keep_files(&settings->channels[index], error))
            return false;
    for (size_t index = 0; index < settings->channel_count; index++)
        if (!add_channel(destinations, &settings->channels[index], output, error))
            return false;
    return !report || add_file(destinations, "--report", report, CHANNEL_MARK, NULL, error);
}

struct destinations *destinations_create(const char *output, const char *report,
                                         struct settings *settings, struct timeline *timeline,
                                         struct error *error)
{
    // Unlike allocate_aligned, calloc leaves the many unused entries untouched.
    struct destinations *destinations = calloc(1, sizeof *destinations);
    if (!destinations) {
        error_set(error, "out of memory for the outputs");
        return NULL;
    }
    destinations->start_utc_ns = timeline_at(timeline, 0).utc_ns;
    const struct sink_resources resources = {.timeline = timeline};
    if (add_files(destinations, output, report, settings, error) &&
        sink_set_open(&destinations->sinks, settings, NULL, resources, error))
        return destinations;
    destinations_destroy(destinations);
    return NULL;
}

void destinations_destroy(struct destinations *destinations)
{
    if (destinations)
        sink_set_close(&destinations->sinks, NULL);
    free(destinations);
}

bool destinations_check(const struct destinations *destinations, const char *const *input_paths,
                        size_t input_count, bool is_forced, struct error *error)
{
    return output_paths_check(destinations->paths, destinations->count, input_paths, input_count,
                              is_forced, error);
}

bool destinations_open(struct destinations *destinations, struct stop_signal stop,
                       struct error *error)
{
    return output_files_open(destinations->files, destinations->paths, destinations->count, stop,
                             error);
}

bool destinations_begin(struct destinations *destinations, struct error *error)
{
    return output_files_begin(destinations->files, destinations->count, error);
}

// Backwards, so that the error that is left is the first file's.
bool destinations_close(struct destinations *destinations, struct error *error)
{
    bool worked = true;
    for (size_t index = destinations->count; index-- > 0;)
        worked &= output_file_close(&destinations->files[index], error);
    return worked;
}

struct output_file *destinations_report(struct destinations *destinations)
{
    return &destinations->files[destinations->sinks.count];
}

bool destinations_lack_frames(const struct destinations *destinations)
{
    bool wants_frames = false;
    for (size_t index = 0; index < destinations->sinks.count; index++) {
        const enum output_format format = destinations->sinks.sinks[index]->encoder.format;
        if (!format_needs_frames(format))
            continue;
        if (destinations->files[index].bytes > 0)
            return false;
        wants_frames = true;
    }
    return wants_frames;
}
