#include "daemon/sink/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/utc.h"

static bool expand(const struct recording *recording, int64_t utc_ns,
                   char path[MAX_FILE_NAME_BYTES])
{
    char named[MAX_FILE_NAME_BYTES];
    return text_replace(named, sizeof named, recording->pattern, CHANNEL_MARK,
                        recording->channel) &&
           text_replace(path, MAX_FILE_NAME_BYTES, named, UTC_MARK,
                        utc_format_compact(utc_ns).text);
}

enum occupant {
    OCCUPANT_NONE_OR_FILE,
    OCCUPANT_STREAM,
    OCCUPANT_FOLDER,
};

static enum occupant occupant_of(const char *path)
{
    struct stat found;
    if (stat(path, &found) != 0)
        return OCCUPANT_NONE_OR_FILE;
    if (S_ISFIFO(found.st_mode) || S_ISCHR(found.st_mode))
        return OCCUPANT_STREAM;
    return S_ISDIR(found.st_mode) ? OCCUPANT_FOLDER : OCCUPANT_NONE_OR_FILE;
}

int recording_probe(const struct recording *recording)
{
    char path[MAX_FILE_NAME_BYTES];
    if (!expand(recording, 0, path))
        return ENAMETOOLONG;
    const enum occupant occupant = occupant_of(path);
    if (occupant == OCCUPANT_FOLDER)
        return EISDIR;
    if (occupant == OCCUPANT_STREAM)
        return access(path, W_OK) == 0 ? 0 : errno;
    const char *folder = dirname(path);
    if (access(folder, W_OK | X_OK) != 0)
        return errno;
    return occupant_of(folder) == OCCUPANT_FOLDER ? 0 : ENOTDIR;
}

// flight.ch10, and then flight-001.ch10 and so on.
static bool number_path(struct recording *recording)
{
    const char *wanted = recording->wanted_path;
    const char *slash = strrchr(wanted, '/'), *name = slash ? slash + 1 : wanted;
    const char *dot = strrchr(name, '.'), *extension = dot && dot > name ? dot : strchr(name, '\0');
    char number[sizeof "-4294967295"] = "";
    if (recording->number > 0)
        snprintf(number, sizeof number, "-%03u", recording->number);
    return snprintf(recording->path, sizeof recording->path, "%.*s%s%s", (int)(extension - wanted),
                    wanted, number, extension) < (int)sizeof recording->path;
}

static int create_file(struct recording *recording)
{
    for (;; recording->number++) {
        if (!number_path(recording))
            return ENAMETOOLONG;
        recording->fd = open(recording->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (recording->fd >= 0 || errno != EEXIST)
            return recording->fd >= 0 ? 0 : errno;
    }
}

// Without O_NONBLOCK, a pipe that has no reader would be waited for and not reported.
static int open_stream(struct recording *recording)
{
    memcpy(recording->path, recording->wanted_path, sizeof recording->path);
    recording->fd = open(recording->path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (recording->fd < 0)
        return errno == ENXIO ? EPIPE : errno;
    fcntl(recording->fd, F_SETFL, 0);
    return 0;
}

int recording_open(struct recording *recording, int64_t utc_ns)
{
    char wanted[MAX_FILE_NAME_BYTES] = "";
    if (!expand(recording, utc_ns, wanted))
        return ENAMETOOLONG;
    if (strcmp(wanted, recording->wanted_path) != 0)
        recording->number = 0;
    memcpy(recording->wanted_path, wanted, sizeof wanted);

    const enum occupant occupant = occupant_of(wanted);
    if (occupant == OCCUPANT_FOLDER)
        return EISDIR;
    recording->is_regular = occupant != OCCUPANT_STREAM;
    recording->file_bytes = 0;
    const int failure = recording->is_regular ? create_file(recording) : open_stream(recording);
    recording->is_open = !failure;
    return failure;
}

int recording_write(struct recording *recording, const uint8_t *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        const ssize_t written =
            TEMP_FAILURE_RETRY(write(recording->fd, bytes + done, count - done));
        if (written < 0) {
            const int failure = errno;
            if (recording->is_regular &&
                ftruncate(recording->fd, (off_t)recording->file_bytes) != 0)
                return errno;
            return failure;
        }
        done += (size_t)written;
    }
    if (recording->is_regular)
        syncer_note_change(&recording->syncer, recording->file_bytes == 0);
    recording->file_bytes += count;
    return 0;
}

bool recording_was_deleted(const struct recording *recording)
{
    struct stat found;
    return fstat(recording->fd, &found) == 0 && found.st_nlink == 0;
}

static struct synced_files files_of(const struct recording *recording)
{
    return (struct synced_files){recording->fd, recording->path, recording->companion_path};
}

int recording_tend(struct recording *recording)
{
    return recording->is_open ? syncer_tend(&recording->syncer, files_of(recording)) : 0;
}

int recording_close(struct recording *recording)
{
    if (!recording->is_open)
        return 0;
    recording->is_open = false;
    const int unsynced = syncer_finish(&recording->syncer, files_of(recording));
    const int failure = close(recording->fd) == 0 ? 0 : errno;
    if (recording->is_regular && recording->file_bytes == 0)
        unlink(recording->path);
    else
        recording->number += recording->is_regular; // even if the file is then taken away
    return unsynced ? unsynced : failure;
}
