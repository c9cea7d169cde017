#include "daemon/source/file/byte_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dsp/base/numbers.h"

enum {
    PIPE_BYTES = 1 << 16
};

static bool refuse_errno(const struct source *source, struct error *error)
{
    return error_set(error, "cannot read %s: %s", source->name, strerror(errno));
}

bool source_open(struct source *source, const char *path, struct stop_signal stop,
                 struct error *error)
{
    // Without O_NONBLOCK, opening a named pipe would wait for a writer, deaf to signals.
    const bool is_standard = strcmp(path, "-") == 0;
    *source = (struct source){
        .name = is_standard ? "standard input" : path,
        .fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC),
        .stop = stop,
    };
    struct stat found;
    if (source->fd < 0 || fstat(source->fd, &found) != 0)
        return refuse_errno(source, error);
    if (S_ISDIR(found.st_mode))
        return error_set(error, "%s is a folder; expected a file of samples", source->name);
    const off_t position = S_ISREG(found.st_mode) ? lseek(source->fd, 0, SEEK_CUR) : -1;
    if (position >= 0 && position < found.st_size) {
        source->first_byte = (uint64_t)position;
        source->file_bytes = (uint64_t)(found.st_size - position);
    }
    return true;
}

void source_close(struct source *source)
{
    if (source->name && source->fd >= 0)
        close(source->fd);
}

static bool read_file(const struct source *source, uint64_t offset, uint8_t *bytes, size_t *count,
                      struct error *error)
{
    size_t done = 0;
    for (ssize_t got = 1; got > 0 && done < *count; done += (size_t)got) {
        const off_t position = (off_t)(source->first_byte + offset + done);
        got = TEMP_FAILURE_RETRY(pread(source->fd, bytes + done, *count - done, position));
        if (got < 0)
            return refuse_errno(source, error);
    }
    *count = done;
    return true;
}

// Lowers `count` to the bytes that were there: none at the end, or if a signal ends the wait.
static bool take(struct source *source, uint8_t *bytes, size_t *count, struct error *error)
{
    ssize_t got;
    do {
        const bool is_ready = stop_signal_wait_for_fd(source->stop, source->fd, POLLIN, 0);
        got = is_ready ? read(source->fd, bytes, *count) : 0;
    } while (got < 0 && (errno == EINTR || errno == EAGAIN));
    if (got < 0)
        return refuse_errno(source, error);
    *count = (size_t)got;
    source->taken_bytes += *count;
    const size_t fresh = fewer(*count, SOURCE_MEMORY_BYTES);
    memmove(source->latest, source->latest + fresh, SOURCE_MEMORY_BYTES - fresh);
    memcpy(source->latest + SOURCE_MEMORY_BYTES - fresh, bytes + *count - fresh, fresh);
    return true;
}

static bool pass_over(struct source *source, uint64_t end_offset, struct error *error)
{
    uint8_t unwanted[PIPE_BYTES];
    size_t count = 1;
    while (count > 0 && source->taken_bytes < end_offset && !stop_signal_wait(source->stop, 0)) {
        const uint64_t left = end_offset - source->taken_bytes;
        count = left < sizeof unwanted ? (size_t)left : sizeof unwanted;
        if (!take(source, unwanted, &count, error))
            return false;
    }
    return true;
}

static bool read_stream(struct source *source, uint64_t offset, uint8_t *bytes, size_t least_bytes,
                        size_t *count, struct error *error)
{
    if (!pass_over(source, offset, error))
        return false;
    if (source->taken_bytes < offset) {
        *count = 0;
        return true;
    }
    const uint64_t back_bytes = source->taken_bytes - offset;
    if (back_bytes > SOURCE_MEMORY_BYTES)
        return error_set(error, "%s is a stream, and cannot be read again", source->name);
    size_t done = fewer(back_bytes, *count);
    memcpy(bytes, source->latest + SOURCE_MEMORY_BYTES - back_bytes, done);
    for (size_t got = 1; got > 0 && done < least_bytes; done += got) {
        got = *count - done;
        if (!take(source, bytes + done, &got, error))
            return false;
    }
    *count = done;
    return true;
}

bool source_read_some(struct source *source, uint64_t offset, void *bytes, size_t least_bytes,
                      size_t *count, struct error *error)
{
    return source->file_bytes > 0 ? read_file(source, offset, bytes, count, error)
                                  : read_stream(source, offset, bytes, least_bytes, count, error);
}

bool source_read(struct source *source, uint64_t offset, void *bytes, size_t *count,
                 struct error *error)
{
    return source_read_some(source, offset, bytes, *count, count, error);
}

bool source_read_header(struct source *source, const char *kind, void *bytes, size_t count,
                        struct error *error)
{
    size_t found = count;
    return source_read(source, 0, bytes, &found, error) &&
           (found == count ||
            error_set(error, "%s breaks off within its %s header", source->name, kind));
}
