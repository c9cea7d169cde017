// Names the files of `pcmfm demod`, refuses names that would do harm, and makes a sink for each.
#include "daemon/pcmfm/demod/destinations.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/source/file/file_name.h"

// Reduces the channel's outputs to those that demod writes: the first, for --output, and then each
// to which --set gives a file. If --set gives the first a file too, it is there twice.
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
    struct output_file *file = &destinations->files[index];
    file->path = destinations->paths[index];
    file->series.pattern = pattern;
    file->series.channel = channel;
    if (output)
        output->sink.tool_file = file;
    phrase_append(&destinations->flags[index], "%s", flag);
    if (!file_pattern_fill(pattern, channel, destinations->start_utc_ns,
                           destinations->paths[index]))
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

static bool add_files(struct destinations *destinations, const char *output, const char *report,
                      struct settings *settings, struct error *error)
{
    if (settings->channel_count > 1 && !strstr(output, CHANNEL_MARK))
        return error_set(error,
                         "--output: %zu channels need a file each; expected " CHANNEL_MARK
                         " in the path, as in flight-" CHANNEL_MARK ".bits",
                         settings->channel_count);
    if (origin_is_flag(settings->top.origins[KEY_INPUT_RECORD]) && settings->input.record.text[0])
        return error_set(error, "--set: input.record: only the daemon records its input");
    for (size_t index = 0; index < settings->channel_count; index++)
        if (!keep_files(&settings->channels[index], error))
            return false;
    for (size_t index = 0; index < settings->channel_count; index++) {
        struct channel_config *channel = &settings->channels[index];
        struct phrase flag = {""};
        phrase_append(&flag, "--set %s", settings_path(channel, "output.file").text);
        for (size_t position = 0; position < channel->output_count; position++) {
            struct output_config *each = &channel->outputs[position];
            if (!add_file(destinations, position == 0 ? "--output" : flag.text,
                          position == 0 ? output : each->sink.file.text, channel->name, each,
                          error))
                return false;
        }
    }
    return !report || add_file(destinations, "--report", report, CHANNEL_MARK, NULL, error);
}

struct destinations *destinations_create(const char *output, const char *report,
                                         struct settings *settings, int64_t start_utc_ns,
                                         struct error *error)
{
    // Unlike allocate_aligned, calloc leaves the many unused entries untouched.
    struct destinations *destinations = calloc(1, sizeof *destinations);
    if (!destinations) {
        error_set(error, "out of memory for the outputs");
        return NULL;
    }
    destinations->start_utc_ns = start_utc_ns;
    if (add_files(destinations, output, report, settings, error) &&
        sink_set_open(&destinations->sinks, settings, NULL, NULL, error))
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
