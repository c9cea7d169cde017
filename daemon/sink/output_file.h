// A file that the tool writes, or its standard output. Every write is checked, and a reader that
// has stalled cannot keep the program from ending on a signal.
//
// Files are opened in two steps, so that a run that is refused or fails early destroys nothing:
// output_files_open leaves their contents alone, and output_files_begin empties them.
#pragma once

#include "daemon/base/field.h"
#include "daemon/base/stop_signal.h"
#include "daemon/sink/file_series.h"

#define FORCE_FLAG_FIELD(type, member)                                                             \
    {                                                                                              \
        "force", offsetof(type, member), FIELD_SWITCH,                                             \
            .help = "replace even a capture or a Chapter 10 recording"                             \
    }

// Starts zeroed but for its path, and its series if a sink is to write it.
struct output_file {
    const char *path;          // "-" is standard output, and NULL stands for no file
    struct file_series series; // names the files that follow it after a long loss

    const char *name; // of the open file, for messages; NULL until it is opened
    int fd;
    struct stop_signal stop;
    bool can_be_replaced; // it is a regular file with a path, and so can be emptied or continued
    bool is_regular;      // and so a write never waits for a reader
    bool is_provisional;  // opening created it, and it has not begun
    uint64_t bytes;       // given to it so far
    int failure;          // the errno of the first write that failed; later ones are not tried
};

// Whether two paths for output, either of which may be "-" or NULL, would write to one file.
bool output_paths_clash(const char *first, const char *second);

// Fails if one of the files is also an input; an input's path may be NULL. Unless it is forced, it
// also fails if one of them holds a capture or a Chapter 10 recording.
bool output_files_check(const struct output_file *files, size_t count,
                        const char *const *input_paths, size_t input_count, bool is_forced,
                        struct error *error);

// Close the files even if this fails. One that it creates is removed again if it is closed without
// having begun.
bool output_files_open(struct output_file *files, size_t count, struct stop_signal stop,
                       struct error *error);
bool output_files_begin(struct output_file *files, size_t count, struct error *error);

void output_file_write(struct output_file *file, const void *bytes, size_t count);

// False if anything that was written did not reach its file. The error is the first such file's.
bool output_files_close(struct output_file *files, size_t count, struct error *error);
