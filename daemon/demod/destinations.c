#include "daemon/demod/destinations.h"

#include <string.h>

bool destinations_name(struct destinations *destinations, const struct settings *settings,
                       const char *pattern, const char *report, struct error *error)
{
    const size_t count = settings->channel_count;
    if (count > 1 && !strstr(pattern, CHANNEL_MARK))
        return error_set(error,
                         "--output: %zu channels need a file each; expected " CHANNEL_MARK
                         " in the path, as in flight-" CHANNEL_MARK ".bits",
                         count);
    destinations->channel_count = count;
    destinations->paths[count] = report;
    for (size_t index = 0; index < count; index++) {
        char *path = destinations->expanded[index];
        destinations->paths[index] = path;
        if (!text_replace(path, PATH_MAX, pattern, CHANNEL_MARK, settings->channels[index].name))
            return error_set(error, "--output: is too long; expected under %d bytes", PATH_MAX);
        if (output_paths_clash(path, report))
            return error_set(error, "--output and --report are the same file");
    }
    return true;
}

bool destinations_spare(const struct destinations *destinations, const char *input_path,
                        struct error *error)
{
    for (size_t index = 0; index <= destinations->channel_count; index++)
        if (output_path_overwrites(destinations->paths[index], input_path))
            return error_set(error, "%s is also an input, and will not be overwritten",
                             destinations->paths[index]);
    return true;
}

bool destinations_open(struct destinations *destinations, struct stop_signal stop,
                       struct error *error)
{
    return output_files_open(destinations->files, destinations->paths,
                             destinations->channel_count + 1, stop, error);
}

static void write_or_stop(void *context, const struct message *message)
{
    struct output_file *file = context;
    if (message->role != MESSAGE_PREAMBLE || file->bytes == 0)
        output_file_write(file, message->bytes, message->count);
    if (file->failure)
        stop_signal_raise();
}

struct message_sink destinations_sink(void *context, size_t channel, size_t output)
{
    (void)output;
    struct destinations *destinations = context;
    return (struct message_sink){.write = write_or_stop,
                                 .context = &destinations->files[channel],
                                 .most_bytes = USUAL_MESSAGE_BYTES,
                                 .is_byte_stream = true};
}

void destinations_read_status(struct destinations *destinations, const struct settings *settings,
                              struct status *status)
{
    for (size_t index = 0; index < destinations->channel_count; index++) {
        destinations->statuses[index] = (struct output_status){
            .destination = destinations->paths[index],
            .format = choice_name(OUTPUT_CHOICES, (int)settings->channels[index].outputs[0].format),
            .bytes = destinations->files[index].bytes,
        };
        status->channels[index].outputs = &destinations->statuses[index];
        status->channels[index].output_count = 1;
    }
}

struct output_file *destinations_report(struct destinations *destinations)
{
    return &destinations->files[destinations->channel_count];
}

bool destinations_close(struct destinations *destinations, struct error *error)
{
    bool worked = true;
    for (size_t index = destinations->channel_count + 1; index-- > 0;)
        worked &= output_file_close(&destinations->files[index], error);
    return worked;
}
