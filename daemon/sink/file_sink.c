// The sink of the kind `file`, which the tool uses. It writes at once and waits for as long as that
// takes, since a capture can be held back and nothing may be dropped. A write that fails raises the
// signal to stop, and the tool reports the cause when it closes the file.
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/sink/output_file.h"
#include "daemon/sink/sink.h"

static void continue_in_new_file(struct output_file *file, int64_t utc_ns)
{
    file_series_name(&file->series, utc_ns); // which fits, as it did for the first file
    const int fd = file_series_create(&file->series);
    file->name = file->series.path;
    file->series.number++; // a number is used once, even if its file is then moved away
    if (fd < 0 || close(file->fd) != 0)
        file->failure = errno;
    if (fd >= 0)
        file->fd = fd;
}

// Within one file, the count of bits tells the time, so a loss that is too long to fill begins a
// new file. A pipe's reader would take a close for the end, so there the log gives the place.
static void mark_long_loss(struct sink *sink, const struct message *message)
{
    const double sample = message->time_tag.first_sample;
    struct output_file *file = sink->settings.tool_file;
    const int64_t utc_ns = timeline_at(message->timeline, sample).utc_ns;
    const uint64_t stored = timeline_stored_sample(message->timeline, sample);
    if (!file->can_be_replaced) {
        log_line("warning: %s cannot show a loss of over a second: its byte %" PRIu64
                 " begins at sample %" PRIu64 ", at %s",
                 file->name, file->bytes, stored, utc_format(utc_ns).text);
        return;
    }
    continue_in_new_file(file, utc_ns);
    delivery_name_file(&sink->delivery, file->name);
    if (!file->failure)
        log_line("after a loss of over a second, %s begins at sample %" PRIu64 ", at %s",
                 file->name, stored, utc_format(utc_ns).text);
}

static void write_or_stop(void *context, const struct message *message)
{
    struct sink *sink = context;
    struct output_file *file = sink->settings.tool_file;
    if (message->follows_long_loss && !file->failure)
        mark_long_loss(sink, message);
    if (message->role != MESSAGE_PREAMBLE || file->bytes == 0) {
        output_file_write(file, message->bytes, message->count);
        delivery_count(&sink->delivery, message->count);
    }
    if (file->failure)
        stop_signal_raise();
}

static const char *destination(const struct sink_settings *settings)
{
    return settings->tool_file ? settings->tool_file->path : NULL;
}

const struct sink_kind FILE_SINK = {
    .name = "file",
    .size = sizeof(struct sink),
    .message_bytes = USUAL_MESSAGE_BYTES,
    .is_byte_stream = true,
    .destination = destination,
    .write = write_or_stop,
};
