// The tool's files: the guards against overwriting, opening in two steps, and checked writes.
#include "daemon/sink/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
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

bool output_files_check(const struct output_file *files, size_t count,
                        const char *const *input_paths, size_t input_count, bool is_forced,
                        struct error *error)
{
    for (size_t index = 0; index < count; index++) {
        const char *path = files[index].path;
        if (!path)
            continue;
        for (const char *const *input = input_paths; input < input_paths + input_count; input++)
            if (*input && is_same_regular_file(path, *input, STDIN_FILENO))
                return error_set(error, "%s is also an input, and will not be overwritten", path);
        const char *kind = is_forced || strcmp(path, "-") == 0 ? NULL : identify_recording(path);
        if (kind)
            return error_set(error, "%s is %s, and is kept; give another name, or --force", path,
                             kind);
    }
    return true;
}

// A blocking open of a named pipe would wait for a reader, and no signal would end that wait.
static int open_without_emptying(struct output_file *file)
{
    int fd = file_create_new(file->path);
    file->is_provisional = fd >= 0;
    while (fd < 0) {
        fd = open(file->path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
        struct stat found;
        if (fd >= 0 || errno != ENXIO || stat(file->path, &found) != 0 ||
            !S_ISFIFO(found.st_mode) || stop_signal_wait(file->stop, READER_RETRY_S))
            break;
    }
    return fd;
}

static bool open_file(struct output_file *file, struct error *error)
{
    const bool is_standard = strcmp(file->path, "-") == 0;
    const char *name = is_standard ? "standard output" : file->path;
    file->fd = is_standard ? dup(STDOUT_FILENO) : open_without_emptying(file);
    if (file->fd < 0)
        return error_set(error, "cannot write to %s: %s", name, strerror(errno));
    struct stat found;
    file->name = name;
    file->is_regular = fstat(file->fd, &found) == 0 && S_ISREG(found.st_mode);
    file->can_be_replaced = file->is_regular && !is_standard;
    return true;
}

bool output_files_open(struct output_file *files, size_t count, struct stop_signal stop,
                       struct error *error)
{
    for (struct output_file *file = files; file < files + count; file++) {
        file->stop = stop;
        if (file->path && !open_file(file, error))
            return false;
        // That two names stand for one new file shows only now that it exists.
        for (const struct output_file *other = files; other < file; other++)
            if (output_paths_clash(other->path, file->path))
                return error_set(error, "%s and %s are the same file", other->name, file->name);
    }
    return true;
}

bool output_files_begin(struct output_file *files, size_t count, struct error *error)
{
    for (struct output_file *file = files; file < files + count; file++) {
        if (file->can_be_replaced && ftruncate(file->fd, 0) != 0)
            return error_set(error, "cannot write to %s: %s", file->name, strerror(errno));
        file->is_provisional = false;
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

// It goes backwards, so that the error that is left is the first file's.
bool output_files_close(struct output_file *files, size_t count, struct error *error)
{
    bool worked = true;
    while (count-- > 0) {
        struct output_file *file = &files[count];
        if (file->is_provisional)
            unlink(file->path);
        if (file->name && close(file->fd) != 0 && !file->failure)
            file->failure = errno;
        if (file->failure)
            worked = error_set(error, "cannot write to %s: %s", file->name,
                               file->failure == ETIME ? "its reader has stalled"
                                                      : strerror(file->failure));
    }
    return worked;
}
