// Creates, writes, syncs and closes the files of a recording.
#include "daemon/sink/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/clock.h"

// A power cut can cost this much data, and the time that a sync takes. Chosen by judgement: more
// frequent syncs would slow the disk for all recordings.
static const double SYNC_PERIOD_S = 2;

// 0 if there is nothing at that path.
static mode_t mode_of(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 ? found.st_mode : 0;
}

static bool is_stream(mode_t mode)
{
    return S_ISFIFO(mode) || S_ISCHR(mode);
}

int recording_probe(const struct recording *recording)
{
    char path[PATH_MAX];
    if (!file_pattern_fill(recording->names.pattern, recording->names.channel, 0, path))
        return ENAMETOOLONG;
    const mode_t mode = mode_of(path);
    if (S_ISDIR(mode))
        return EISDIR;
    if (is_stream(mode))
        return access(path, W_OK) == 0 ? 0 : errno;
    const char *folder = dirname(path);
    if (access(folder, W_OK | X_OK) != 0)
        return errno;
    return S_ISDIR(mode_of(folder)) ? 0 : ENOTDIR;
}

// Without O_NONBLOCK, a pipe that has no reader would be waited for and not reported.
static int open_stream(const char *path)
{
    const int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        fcntl(fd, F_SETFL, 0);
    else if (errno == ENXIO)
        errno = EPIPE;
    return fd;
}

int recording_open(struct recording *recording, int64_t utc_ns)
{
    struct file_series *names = &recording->names;
    if (!file_series_name(names, utc_ns))
        return ENAMETOOLONG;
    const mode_t mode = mode_of(names->path);
    if (S_ISDIR(mode))
        return EISDIR;
    recording->is_regular = !is_stream(mode);
    recording->file_bytes = 0;
    recording->fd = recording->is_regular ? file_series_create(names) : open_stream(names->path);
    recording->is_open = recording->fd >= 0;
    return recording->is_open ? 0 : errno;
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
    recording_note_change(recording, recording->file_bytes == 0);
    recording->file_bytes += count;
    return 0;
}

bool recording_was_deleted(const struct recording *recording)
{
    struct stat found;
    return fstat(recording->fd, &found) == 0 && found.st_nlink == 0;
}

// EINVAL is no failure: some file systems cannot sync at all, or cannot sync a folder.
static int sync_failure(int result)
{
    return result == 0 || errno == EINVAL ? 0 : errno;
}

// A path that has been removed, or may not be read, is no failure of the disk.
int sync_path(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const int failure = sync_failure(fsync(fd));
    close(fd);
    return failure;
}

// The descriptor and the paths do not change meanwhile, since closing waits for this thread.
static void *run_sync(void *context)
{
    struct recording *recording = context;
    struct syncer *syncer = &recording->syncer;
    char path[PATH_MAX]; // dirname changes its argument
    memcpy(path, recording->names.path, sizeof path);
    syncer->failure = sync_failure(fdatasync(recording->fd));
    if (!syncer->failure && syncer->syncs_names && recording->companion_path)
        syncer->failure = sync_path(recording->companion_path);
    if (!syncer->failure && syncer->syncs_names)
        syncer->failure = sync_path(dirname(path));
    return NULL;
}

static void prepare_sync(struct syncer *syncer)
{
    syncer->syncs_names = syncer->has_new_names;
    syncer->has_new_names = false;
    syncer->due_s = 0;
}

void recording_note_change(struct recording *recording, bool has_new_name)
{
    struct syncer *syncer = &recording->syncer;
    if (!recording->is_regular)
        return;
    if (syncer->due_s == 0)
        syncer->due_s = clock_now_s() + SYNC_PERIOD_S;
    syncer->has_new_names |= has_new_name;
}

int recording_sync_if_due(struct recording *recording)
{
    struct syncer *syncer = &recording->syncer;
    if (syncer->is_running) {
        syncer->is_running = pthread_tryjoin_np(syncer->thread, NULL) != 0;
        return syncer->is_running ? 0 : syncer->failure;
    }
    if (syncer->due_s == 0 || clock_now_s() < syncer->due_s)
        return 0;
    prepare_sync(syncer);
    const int failure = pthread_create(&syncer->thread, NULL, run_sync, recording);
    syncer->is_running = !failure;
    if (failure)
        recording_note_change(recording, syncer->syncs_names);
    return failure;
}

static int sync_the_rest(struct recording *recording)
{
    struct syncer *syncer = &recording->syncer;
    int failure = 0;
    if (syncer->is_running) {
        pthread_join(syncer->thread, NULL);
        syncer->is_running = false;
        failure = syncer->failure;
    }
    if (syncer->due_s == 0)
        return failure;
    prepare_sync(syncer);
    run_sync(recording);
    return failure ? failure : syncer->failure;
}

int recording_close(struct recording *recording)
{
    if (!recording->is_open)
        return 0;
    recording->is_open = false;
    const int unsynced = sync_the_rest(recording);
    const int failure = close(recording->fd) == 0 ? 0 : errno;
    if (recording->is_regular && recording->file_bytes == 0)
        unlink(recording->names.path);
    else if (recording->is_regular)
        recording->names.number++; // a name is used once, even if its file is then moved away
    return unsynced ? unsynced : failure;
}
