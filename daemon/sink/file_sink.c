// The sink of the kind `file`, which the tool uses. It writes at once and waits for as long as that
// takes, since a capture can be held back and nothing may be dropped. A write that fails raises the
// signal to stop, and the tool reports the cause when it closes the file.
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/sink/output_file.h"
#include "daemon/sink/sink.h"

struct file_sink {
    struct sink sink;
    struct output_file *file;
    struct file_series names;
};

// Within one file, the count of bits tells the time, so a loss that is too long to fill begins a
// new file. A pipe's reader would take a close for the end, so there the log gives the place.
static void mark_long_loss(struct file_sink *sink, double sample)
{
    struct output_file *file = sink->file;
    const int64_t utc_ns = timeline_at(sink->sink.resources.timeline, sample).utc_ns;
    if (!file->is_regular || !file->is_named) {
        log_line("warning: %s cannot show a loss of over a second: its byte %" PRIu64
                 " begins at sample %" PRIu64 ", at %s",
                 file->name, file->bytes, timeline_sample(sample), utc_format(utc_ns).text);
        return;
    }
    file_series_name(&sink->names, utc_ns); // which fits, as it did for the first file
    output_file_continue_in(file, &sink->names);
    delivery_name_file(&sink->sink.delivery, file->name);
    if (!file->failure)
        log_line("after a loss of over a second, %s begins at sample %" PRIu64 ", at %s",
                 file->name, timeline_sample(sample), utc_format(utc_ns).text);
}

static void write_or_stop(void *context, const struct message *message)
{
    struct file_sink *sink = context;
    struct output_file *file = sink->file;
    if (message->follows_long_loss && !file->failure)
        mark_long_loss(sink, message->time_tag.first_sample);
    if (message->role != MESSAGE_PREAMBLE || file->bytes == 0) {
        output_file_write(file, message->bytes, message->count);
        delivery_count(&sink->sink.delivery, message->count);
    }
    if (file->failure)
        stop_signal_raise();
}

static bool open_file(struct sink *common, struct error *error)
{
    (void)error;
    struct file_sink *sink = (struct file_sink *)common;
    const struct tool_file *given = common->settings.tool_file;
    sink->file = given->file;
    sink->names.pattern = given->pattern;
    sink->names.channel = common->encoder.channel;
    return true;
}

static void close_file(struct sink *sink)
{
    free(sink);
}

static const char *destination(const struct sink_settings *settings)
{
    return settings->tool_file ? settings->tool_file->path : NULL;
}

const struct sink_kind FILE_SINK = {
    .name = "file",
    .size = sizeof(struct file_sink),
    .message_bytes = USUAL_MESSAGE_BYTES,
    .is_byte_stream = true,
    .destination = destination,
    .open = open_file,
    .write = write_or_stop,
    .close = close_file,
};
