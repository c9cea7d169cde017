#include "daemon/demod/destinations.h"

#include <string.h>

static bool expand(char path[PATH_MAX], const char *pattern, const char *name, struct error *error)
{
    for (size_t used = 0; *pattern;) {
        const bool is_mark = text_skip_prefix(&pattern, CHANNEL_MARK);
        const size_t length = is_mark ? strlen(name) : 1;
        if (used + length >= PATH_MAX)
            return error_set(error, "--output: is too long; expected under %d bytes", PATH_MAX);
        memcpy(path + used, is_mark ? name : pattern++, length);
        used += length;
    }
    return true;
}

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
        if (!expand(path, pattern, settings->channels[index].name, error))
            return false;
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

static void write_or_stop(void *context, const uint8_t *bytes, size_t count)
{
    struct output_file *file = context;
    output_file_write(file, bytes, count);
    if (file->failure)
        stop_signal_raise();
}

struct byte_sink destinations_sink(struct destinations *destinations, size_t channel)
{
    return (struct byte_sink){.write = write_or_stop, .context = &destinations->files[channel]};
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
