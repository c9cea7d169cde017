// Puts a recording's files on the disk every few seconds. That may take long, so each round has a
// thread of its own, and the writing goes on meanwhile.
#pragma once

#include <pthread.h>

#include "daemon/sink/status.h"

// Starts zeroed. One thread uses it.
struct syncer {
    double due_s; // by clock_now_s; 0 while nothing is unsynced
    bool has_new_names;
    bool is_running;
    pthread_t thread;

    // These are the round's while it runs.
    int fd, failure;
    bool syncs_names;
    char path[MAX_FILE_NAME_BYTES], companion_path[MAX_FILE_NAME_BYTES];
};

// What a round covers. The texts are copied.
struct synced_files {
    int fd;
    const char *path;
    const char *companion_path; // of a file that is replaced whole now and then; or NULL
};

// Says that the file was written to; and with `has_new_name`, that it or its companion was made.
void syncer_note_change(struct syncer *syncer, bool has_new_name);

// These return 0, or the errno of a round that has failed.

// Starts a round if one is due. It never waits.
int syncer_tend(struct syncer *syncer, struct synced_files files);

// Before the file is closed: waits until all is on the disk.
int syncer_finish(struct syncer *syncer, struct synced_files files);

// For one file or folder, at once.
int sync_path(const char *path);
