// The files of one of the daemon's recordings, one after another. No existing file is written to, a
// file never ends within a write, and the data is synced to the disk in the background.
#pragma once

#include <pthread.h>
#include <stddef.h>

#include "daemon/sink/file_series.h"

// A sync may take seconds, so each has a thread of its own while the writing goes on.
struct syncer {
    double due_s;       // by clock_now_s; 0 while nothing is unsynced
    bool has_new_names; // so the folder and the companion must be synced too
    bool is_running;
    pthread_t thread;

    // These belong to the thread while it runs.
    bool syncs_names;
    int failure;
};

// Starts zeroed but for what its names need, and any companion. One thread uses it.
struct recording {
    struct file_series names;
    const char *companion_path; // of a file of metadata that is synced with it; or NULL
    bool is_open;
    bool is_regular; // and not a pipe or a device
    int fd;
    uint64_t file_bytes;
    struct syncer syncer;
};

// The functions that return an int give 0, or an errno.

// Checks that a file could be created, as far as that shows without creating one.
int recording_probe(const struct recording *recording);

// Creates the file for that time. If its name is that of a pipe or a character device, opens that.
int recording_open(struct recording *recording, int64_t utc_ns);

// After a failure, a file is cut back to what it held before. This waits for a pipe's reader for as
// long as that takes.
int recording_write(struct recording *recording, const uint8_t *bytes, size_t count);

// Writes to an open file that has been deleted succeed, but the data is lost.
bool recording_was_deleted(const struct recording *recording);

// Schedules a sync. `has_new_name` says that the file or its companion has just been created.
void recording_note_change(struct recording *recording, bool has_new_name);

// Call it several times a second. It starts a sync when one is due, reports one that has failed,
// and never waits.
int recording_sync_if_due(struct recording *recording);

// Waits until the file is on the disk. A file that has stayed empty is removed.
int recording_close(struct recording *recording);

// Syncs one file or folder at once.
int sync_path(const char *path);
