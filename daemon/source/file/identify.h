// From the path that a user gives to the file that holds the samples, and what is said about them.
#pragma once

#include <limits.h>

#include "daemon/source/file/byte_reader.h"
#include "daemon/source/file/description.h"

struct capture_files {
    char meta_path[PATH_MAX]; // SigMF's, or a File Meta Sink's detached headers; or empty
    char data_path[PATH_MAX];
};

// Opens a zeroed source, which borrows its name from `files`, and fills in a blank description.
// Close the one and free the other even if this fails.
bool identify_capture(const char *path, struct stop_signal stop, struct capture_files *files,
                      struct source *source, struct description *description, struct error *error);

// What the file is, in words that follow "is", if its header, its name or metadata beside it
// shows a capture or a Chapter 10 recording. NULL for any other, and for one that is empty or not
// there.
const char *identify_recording(const char *path);
