// A file that the tool writes, or its standard output. Every write is checked, and a reader that
// has stalled cannot keep the program from ending on a signal.
//
// Files are opened in two steps, so that a run that is refused or fails early destroys nothing:
// output_files_open leaves their contents alone, and output_files_begin empties them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/base/field.h"
#include "daemon/base/stop_signal.h"
#include "daemon/sink/file_series.h"

#define FORCE_FLAG_FIELD(type, member)                                                             \
    {                                                                                              \
        "force", offsetof(type, member), FIELD_SWITCH,                                             \
            .help = "replace even a capture or a Chapter 10 recording"                             \
    }

// A zeroed one stands for no file, and can be closed.
struct output_file {
    const char *name;
    int fd;
    struct stop_signal stop;
    bool is_regular;
    bool is_named;  // and not standard output
    bool is_new;    // it was made by opening it
    bool has_begun; // and has been emptied
    uint64_t bytes; // given to it so far
    int failure;    // the errno of the first write that failed; later ones are not tried
};

// What the tool gives to the sink of the kind `file`. The tool opens and closes the file itself.
struct tool_file {
    const char *pattern; // as the user wrote it
    char path[PATH_MAX]; // of the first file
    struct output_file *file;
};

// Whether two paths for output, either of which may be "-" or NULL, would write to one file.
bool output_paths_clash(const char *first, const char *second);

// Fails if one of the paths is also an input. Unless it is forced, it also fails if one of them
// holds a capture or a Chapter 10 recording. Any of the paths may be NULL.
bool output_paths_check(const char *const *paths, size_t count, const char *const *input_paths,
                        size_t input_count, bool is_forced, struct error *error);

// "-" is standard output, and NULL opens nothing. A file that this creates is removed again if it
// is closed without having begun.
bool output_files_open(struct output_file *files, const char *const *paths, size_t count,
                       struct stop_signal stop, struct error *error);
bool output_files_begin(struct output_file *files, size_t count, struct error *error);

void output_file_write(struct output_file *file, const void *bytes, size_t count);

// Closes the file and goes on in the next of the series, which must outlive it. A failure counts as
// that of a write.
void output_file_continue_in(struct output_file *file, struct file_series *series);

// False, with the cause, if anything that was written did not reach the file.
bool output_file_close(struct output_file *file, struct error *error);
