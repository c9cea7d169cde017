// Finds the files of a capture from the path that a user gives, and reads what they say about it.
#pragma once

#include "daemon/source/file/byte_reader.h"
#include "daemon/source/file/description.h"

struct capture_files {
    char meta_path[PATH_MAX]; // SigMF's, or a File Meta Sink's detached headers; or empty
    char data_path[PATH_MAX];
};

// Opens a zeroed reader on the samples' file, and fills in a blank description. The reader borrows
// its name from `files`. Close the reader and free the description even if this fails.
bool identify_capture(const char *path, struct stop_signal stop, struct capture_files *files,
                      struct byte_reader *reader, struct capture_description *description,
                      struct error *error);

// If the file's header, its name or metadata beside it shows a capture or a Chapter 10 recording,
// this says what it is, in words that follow "is". It returns NULL for any other file, and for one
// that is empty or absent.
const char *identify_recording(const char *path);
