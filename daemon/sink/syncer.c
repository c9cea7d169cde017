#include "daemon/sink/syncer.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/base/clock.h"

// With the time that a round takes, the most that a power cut can cost.
static const double SYNC_PERIOD_S = 2;

// Some file systems cannot sync, or not a folder.
static int failure_of(int result)
{
    return result == 0 || errno == EINVAL ? 0 : errno;
}

// One that has been taken away, or may not be read, is no failure of the disk.
int sync_path(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const int failure = failure_of(fsync(fd));
    close(fd);
    return failure;
}

static void *run_round(void *context)
{
    struct syncer *syncer = context;
    syncer->failure = failure_of(fdatasync(syncer->fd));
    if (!syncer->failure && syncer->syncs_names && syncer->companion_path[0])
        syncer->failure = sync_path(syncer->companion_path);
    if (!syncer->failure && syncer->syncs_names)
        syncer->failure = sync_path(dirname(syncer->path));
    return NULL;
}

static void prepare_round(struct syncer *syncer, struct synced_files files)
{
    syncer->fd = files.fd;
    syncer->syncs_names = syncer->has_new_names;
    snprintf(syncer->path, sizeof syncer->path, "%s", files.path);
    snprintf(syncer->companion_path, sizeof syncer->companion_path, "%s",
             files.companion_path ? files.companion_path : "");
    syncer->has_new_names = false;
    syncer->due_s = 0;
}

void syncer_note_change(struct syncer *syncer, bool has_new_name)
{
    if (syncer->due_s == 0)
        syncer->due_s = clock_now_s() + SYNC_PERIOD_S;
    syncer->has_new_names |= has_new_name;
}

int syncer_tend(struct syncer *syncer, struct synced_files files)
{
    if (syncer->is_running) {
        syncer->is_running = pthread_tryjoin_np(syncer->thread, NULL) != 0;
        return syncer->is_running ? 0 : syncer->failure;
    }
    if (syncer->due_s == 0 || clock_now_s() < syncer->due_s)
        return 0;
    prepare_round(syncer, files);
    const int failure = pthread_create(&syncer->thread, NULL, run_round, syncer);
    syncer->is_running = !failure;
    if (failure)
        syncer_note_change(syncer, syncer->syncs_names);
    return failure;
}

int syncer_finish(struct syncer *syncer, struct synced_files files)
{
    int failure = 0;
    if (syncer->is_running) {
        pthread_join(syncer->thread, NULL);
        syncer->is_running = false;
        failure = syncer->failure;
    }
    if (syncer->due_s == 0)
        return failure;
    prepare_round(syncer, files);
    run_round(syncer);
    return failure ? failure : syncer->failure;
}
