// The tool's files: the guards against overwriting, opening in two steps, and checked writes.
#include "daemon/sink/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/source/file/identify.h"
#include "dsp/base/numbers.h"

// After a signal to stop, a pipe's reader gets this long to make room for each write. Chosen by
// judgement, as is the next: long enough for a busy reader, and short for a user who is waiting.
static const double READER_GRACE_S = 1;
static const double READER_RETRY_S = 0.05; // between tries to open a pipe that has no reader yet

static bool look_up(const char *path, int standard_fd, struct stat *found)
{
    return (strcmp(path, "-") == 0 ? fstat(standard_fd, found) : stat(path, found)) == 0;
}

static bool is_same_regular_file(const char *output_path, const char *other_path, int other_fd)
{
    struct stat output, other;
    return look_up(output_path, STDOUT_FILENO, &output) && look_up(other_path, other_fd, &other) &&
           S_ISREG(output.st_mode) && output.st_dev == other.st_dev &&
           output.st_ino == other.st_ino;
}

bool output_paths_clash(const char *first, const char *second)
{
    return first && second &&
           (strcmp(first, second) == 0 || is_same_regular_file(first, second, STDOUT_FILENO));
}

bool output_paths_check(const char *const *paths, size_t count, const char *const *input_paths,
                        size_t input_count, bool is_forced, struct error *error)
{
    for (const char *const *path = paths; path < paths + count; path++) {
        if (!*path)
            continue;
        for (const char *const *input = input_paths; input < input_paths + input_count; input++)
            if (*input && is_same_regular_file(*path, *input, STDIN_FILENO))
                return error_set(error, "%s is also an input, and will not be overwritten", *path);
        const char *kind = is_forced || strcmp(*path, "-") == 0 ? NULL : identify_recording(*path);
        if (kind)
            return error_set(error, "%s is %s, and is kept; give another name, or --force", *path,
                             kind);
    }
    return true;
}

// A blocking open of a named pipe would wait for a reader, and no signal would end that wait.
static int open_when_read(const char *path, struct stop_signal stop)
{
    for (;;) {
        const int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
        struct stat found;
        if (fd >= 0 || errno != ENXIO || stat(path, &found) != 0 || !S_ISFIFO(found.st_mode) ||
            stop_signal_wait(stop, READER_RETRY_S))
            return fd;
    }
}

static bool open_unchanged(struct output_file *file, const char *path, struct stop_signal stop,
                           struct error *error)
{
    if (!path)
        return true;
    const bool is_standard = strcmp(path, "-") == 0;
    const char *name = is_standard ? "standard output" : path;
    const int new_fd = is_standard ? -1 : file_create_new(path);
    const int fd = new_fd >= 0   ? new_fd
                   : is_standard ? dup(STDOUT_FILENO)
                                 : open_when_read(path, stop);
    if (fd < 0)
        return error_set(error, "cannot write to %s: %s", name, strerror(errno));

    struct stat found;
    *file = (struct output_file){.name = name,
                                 .fd = fd,
                                 .stop = stop,
                                 .is_regular = fstat(fd, &found) == 0 && S_ISREG(found.st_mode),
                                 .is_named = !is_standard,
                                 .is_new = new_fd >= 0};
    return true;
}

bool output_files_open(struct output_file *files, const char *const *paths, size_t count,
                       struct stop_signal stop, struct error *error)
{
    for (size_t index = 0; index < count; index++) {
        if (!open_unchanged(&files[index], paths[index], stop, error))
            return false;
        for (size_t other = 0; other < index; other++) // two names for a new file show only now
            if (output_paths_clash(paths[other], paths[index]))
                return error_set(error, "%s and %s are the same file", files[other].name,
                                 files[index].name);
    }
    return true;
}

bool output_files_begin(struct output_file *files, size_t count, struct error *error)
{
    for (struct output_file *file = files; file < files + count; file++) {
        if (file->is_regular && file->is_named && ftruncate(file->fd, 0) != 0)
            return error_set(error, "cannot write to %s: %s", file->name, strerror(errno));
        file->has_begun = true;
    }
    return true;
}

static ssize_t write_some(const struct output_file *file, const void *bytes, size_t count)
{
    if (file->is_regular)
        return write(file->fd, bytes, count);
    if (!stop_signal_wait_for_fd(file->stop, file->fd, POLLOUT, READER_GRACE_S)) {
        errno = ETIME;
        return -1;
    }
    return write(file->fd, bytes, fewer(count, PIPE_BUF)); // poll promises room for only this much
}

void output_file_write(struct output_file *file, const void *bytes, size_t count)
{
    file->bytes += count;
    for (size_t done = 0; done < count && !file->failure;) {
        const ssize_t written = write_some(file, (const uint8_t *)bytes + done, count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR && errno != EAGAIN)
            file->failure = errno;
    }
}

void output_file_continue_in(struct output_file *file, struct file_series *series)
{
    const int fd = file_series_create(series);
    file->name = series->path;
    if (fd < 0 || close(file->fd) != 0)
        file->failure = errno;
    if (fd >= 0)
        file->fd = fd;
}

bool output_file_close(struct output_file *file, struct error *error)
{
    if (file->is_new && !file->has_begun)
        unlink(file->name);
    if (file->name && close(file->fd) != 0 && !file->failure)
        file->failure = errno;
    return !file->failure ||
           error_set(error, "cannot write to %s: %s", file->name,
                     file->failure == ETIME ? "its reader has stalled" : strerror(file->failure));
}
