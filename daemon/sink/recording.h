// The files of one recording. None that is already there is ever written to.
#pragma once

#include "daemon/sink/settings.h"
#include "daemon/sink/syncer.h"

#define WRITE_PERIOD_S 0.05 // the most that a kill can cost
#define RETRY_PERIOD_S 1.0  // after a file has failed

// Starts zeroed but for the pattern and the channel's name.
struct recording {
    const char *pattern, *channel;
    bool is_open;
    bool is_regular; // and not a pipe or a device
    int fd;
    uint64_t file_bytes;
    char path[MAX_FILE_NAME_BYTES];
    char wanted_path[MAX_FILE_NAME_BYTES]; // before it was given a number
    unsigned number;
    const char *companion_path; // of a file that is synced with it; or NULL
    struct syncer syncer;
};

// Those that return an int give 0, or an errno.

// Whether a file could be made, as far as that shows without making one.
int recording_probe(const struct recording *recording);

// Makes a file for that time. If its name is taken, it gets a number; but a pipe or a character
// device of that name is opened as it is.
int recording_open(struct recording *recording, int64_t utc_ns);

// After a failure, a file is cut back to what it held before. It waits for a pipe's reader for as
// long as that takes.
int recording_write(struct recording *recording, const uint8_t *bytes, size_t count);

// A file that is open can still be written to then, but is lost.
bool recording_was_deleted(const struct recording *recording);

// Call it some times a second. It syncs the file in the background, and tells if that has failed.
int recording_tend(struct recording *recording);

// It waits until the file is on the disk. One that has stayed empty is removed.
int recording_close(struct recording *recording);
