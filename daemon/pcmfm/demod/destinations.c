#include "daemon/pcmfm/demod/destinations.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/source/file/file_name.h"

struct destination {
    struct phrase flag; // that names it
    enum output_format format;
    char pattern[PATH_MAX];                    // with only the time left to fill in
    char path[PATH_MAX], later_path[PATH_MAX]; // the second is empty until a long loss
    struct timeline *timeline;
    struct output_file *file;
};

// The first output is OUT's. If --set gives it a file too, that is one more.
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

static bool fill_time(const struct destination *destination, double sample, char path[PATH_MAX])
{
    const int64_t utc_ns = timeline_at(destination->timeline, sample).utc_ns;
    return text_replace(path, PATH_MAX, destination->pattern, UTC_MARK,
                        utc_format_compact(utc_ns).text);
}

static bool name_file(struct destinations *destinations, size_t index, const char *pattern,
                      const char *channel, struct error *error)
{
    struct destination *destination = &destinations->each[index];
    const char *flag = destination->flag.text;
    if (!text_replace(destination->pattern, PATH_MAX, pattern, CHANNEL_MARK, channel) ||
        !fill_time(destination, 0, destination->path))
        return error_set(error, "%s: is too long; expected under %d bytes", flag, PATH_MAX);
    destinations->paths[index] = destination->path;
    if (file_name_is_chapter_10(destination->path) && destination->format != OUTPUT_CH10)
        return error_set(error, "%s: %s is a name for Chapter 10; expected another name%s", flag,
                         destination->path,
                         index < destinations->output_count ? ", or ch10 for that output's format"
                                                            : "");
    for (const struct destination *other = destinations->each; other < destination; other++)
        if (strcmp(other->path, destination->path) == 0)
            return error_set(error, "%s and %s are the same file", other->flag.text, flag);
    return true;
}

static bool name_channels_files(struct destinations *destinations, size_t first,
                                const struct channel_config *channel, const char *out,
                                struct error *error)
{
    for (size_t position = 0; position < channel->output_count; position++) {
        const struct output_config *output = &channel->outputs[position];
        struct destination *destination = &destinations->each[first + position];
        destination->format = output->format;
        phrase_append(&destination->flag, "%s%s", position == 0 ? "--output" : "--set ",
                      position == 0 ? "" : settings_path(channel, "output.file").text);
        if (!name_file(destinations, first + position, position == 0 ? out : output->sink.file.text,
                       channel->name, error))
            return false;
    }
    return true;
}

static bool allocate_lists(struct destinations *destinations, struct timeline *timeline,
                           struct error *error)
{
    const size_t count = destinations->output_count + 1;
    destinations->each = calloc(count, sizeof *destinations->each);
    destinations->paths = calloc(count, sizeof *destinations->paths);
    destinations->files = calloc(count, sizeof *destinations->files);
    destinations->statuses = calloc(count, sizeof *destinations->statuses);
    if (!destinations->each || !destinations->paths || !destinations->files ||
        !destinations->statuses)
        return error_set(error, "out of memory for the outputs");
    for (size_t index = 0; index < count; index++) {
        destinations->each[index].timeline = timeline;
        destinations->each[index].file = &destinations->files[index];
    }
    return true;
}

bool destinations_plan(struct destinations *destinations, struct destination_flags flags,
                       struct settings *settings, struct timeline *timeline, struct error *error)
{
    if (settings->channel_count > 1 && !strstr(flags.output, CHANNEL_MARK))
        return error_set(error,
                         "--output: %zu channels need a file each; expected " CHANNEL_MARK
                         " in the path, as in flight-" CHANNEL_MARK ".bits",
                         settings->channel_count);
    if (is_flag(settings->top.mentions[KEY_INPUT_RECORD]) && settings->input.record.text[0])
        return error_set(error, "--set: input.record: only the daemon records its input");
    for (size_t index = 0; index < settings->channel_count; index++) {
        if (!keep_files(&settings->channels[index], error))
            return false;
        destinations->first_of_channel[index] = destinations->output_count;
        destinations->output_count += settings->channels[index].output_count;
    }
    if (!allocate_lists(destinations, timeline, error))
        return false;
    for (size_t index = 0; index < settings->channel_count; index++)
        if (!name_channels_files(destinations, destinations->first_of_channel[index],
                                 &settings->channels[index], flags.output, error))
            return false;
    destinations->each[destinations->output_count].flag = (struct phrase){"--report"};
    return !flags.report ||
           name_file(destinations, destinations->output_count, flags.report, CHANNEL_MARK, error);
}

void destinations_free(struct destinations *destinations)
{
    free(destinations->each);
    free(destinations->paths);
    free(destinations->files);
    free(destinations->statuses);
}

bool destinations_check(const struct destinations *destinations, const char *const *input_paths,
                        size_t input_count, bool is_forced, struct error *error)
{
    return output_paths_check(destinations->paths, destinations->output_count + 1, input_paths,
                              input_count, is_forced, error);
}

bool destinations_open(struct destinations *destinations, struct stop_signal stop,
                       struct error *error)
{
    return output_files_open(destinations->files, destinations->paths,
                             destinations->output_count + 1, stop, error);
}

bool destinations_begin(struct destinations *destinations, struct error *error)
{
    return output_files_begin(destinations->files, destinations->output_count + 1, error);
}

bool destinations_close(struct destinations *destinations, struct error *error)
{
    bool worked = true;
    for (size_t index = destinations->output_count + 1; index-- > 0;)
        worked &= output_file_close(&destinations->files[index], error);
    return worked;
}

// A pipe's reader would take a close for the end, so it can only be told where the loss lies.
static void mark_long_loss(struct destination *destination, double sample)
{
    struct output_file *file = destination->file;
    const struct utc_text time = utc_format(timeline_at(destination->timeline, sample).utc_ns);
    if (!file->is_regular || !file->is_named) {
        log_line("warning: %s cannot show a loss of over a second: its byte %" PRIu64
                 " begins at sample %" PRIu64 ", at %s",
                 file->name, file->bytes, timeline_sample(sample), time.text);
        return;
    }
    char wanted[PATH_MAX];
    fill_time(destination, sample, wanted); // which fits, as it did the first time
    output_file_go_on_in_new(file, wanted, destination->later_path);
    if (!file->failure)
        log_line("after a loss of over a second, %s begins at sample %" PRIu64 ", at %s",
                 file->name, timeline_sample(sample), time.text);
}

static void write_or_stop(void *context, const struct message *message)
{
    struct destination *destination = context;
    struct output_file *file = destination->file;
    if (message->follows_long_loss && !file->failure)
        mark_long_loss(destination, message->time_tag.first_sample);
    if (message->role != MESSAGE_PREAMBLE || file->bytes == 0)
        output_file_write(file, message->bytes, message->count);
    if (file->failure)
        stop_signal_raise();
}

struct message_sink destinations_sink(void *context, size_t channel, size_t output)
{
    struct destinations *destinations = context;
    return (struct message_sink){
        .write = write_or_stop,
        .context = &destinations->each[destinations->first_of_channel[channel] + output],
        .most_bytes = USUAL_MESSAGE_BYTES,
        .is_byte_stream = true};
}

void destinations_read_status(struct destinations *destinations, const struct settings *settings,
                              struct status *status)
{
    for (size_t index = 0; index < destinations->output_count; index++) {
        const struct destination *destination = &destinations->each[index];
        destinations->statuses[index] = (struct output_status){
            .destination = destination->path,
            .format = choice_name(OUTPUT_CHOICES, (int)destination->format),
            .bytes = destination->file->bytes,
        };
        snprintf(destinations->statuses[index].file, MAX_FILE_NAME_BYTES, "%.*s",
                 MAX_FILE_NAME_BYTES - 1, destination->later_path);
    }
    for (size_t index = 0; index < settings->channel_count; index++) {
        status->channels[index].outputs =
            &destinations->statuses[destinations->first_of_channel[index]];
        status->channels[index].output_count = settings->channels[index].output_count;
    }
}

struct output_file *destinations_report(struct destinations *destinations)
{
    return &destinations->files[destinations->output_count];
}

bool destinations_lack_frames(const struct destinations *destinations)
{
    bool wants_frames = false;
    for (size_t index = 0; index < destinations->output_count; index++) {
        const struct destination *destination = &destinations->each[index];
        if (destination->format != OUTPUT_FRAMES && destination->format != OUTPUT_FRAMES_JSON)
            continue;
        if (destination->file->bytes > 0)
            return false;
        wants_frames = true;
    }
    return wants_frames;
}
