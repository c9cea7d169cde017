// The names of a series of files that are made from one pattern, for the daemon and the tool alike.
// A file is only ever created with O_EXCL, so none that exists is overwritten: if flight.ch10 is
// taken, the next is flight-001.ch10, and so on.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "dsp/base/error.h"

// A pattern may hold these, which stand for the channel's name and the time of a file's first data.
#define CHANNEL_MARK "{channel}"
#define UTC_MARK     "{utc}"

// Starts zeroed but for the pattern and the channel's name, which are borrowed.
struct file_series {
    const char *pattern, *channel;
    char wanted_path[PATH_MAX]; // the pattern with its marks filled in
    unsigned number;            // to try first; 0 stands for the wanted path itself
    char path[PATH_MAX];        // of the latest file
};

// Refuses a pattern that names no file, has an unknown mark, or has the time in a folder's name.
bool file_pattern_check(const char *pattern, struct error *error);

// False if the result is too long.
bool file_pattern_fill(const char *pattern, const char *channel, int64_t utc_ns,
                       char path[PATH_MAX]);

// Sets the wanted path, and the path, for a file that begins at that time. False if it is too long.
bool file_series_name(struct file_series *series, int64_t utc_ns);

// Creates a file under the first free name. Returns its descriptor, or -1 with errno set.
int file_series_create(struct file_series *series);

// The same, for one name only.
int file_create_new(const char *path);
