// A file or standard output, with every write checked. A reader that has stalled cannot keep the
// program from ending on a signal.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/common/stop_signal.h"
#include "dsp/error.h"

// A zeroed one stands for no file, and can be closed.
struct output_file {
    const char *name;
    int fd;
    struct stop_signal stop;
    bool is_regular;
    uint64_t bytes; // given to it so far
    int failure;    // the errno of the first write that failed; later ones are not tried
};

// Whether two paths for output, either of which may be "-" or NULL, would write to one file.
bool output_paths_clash(const char *first, const char *second);

// Whether writing to the path would destroy what is read from `input_path`.
bool output_path_overwrites(const char *path, const char *input_path);

// "-" is standard output, and NULL opens nothing. No file is emptied unless all can be opened.
bool output_files_open(struct output_file *files, const char *const *paths, size_t count,
                       struct stop_signal stop, struct error *error);
void output_file_write(struct output_file *file, const void *bytes, size_t count);

// False, with the cause, if anything that was written did not reach the file.
bool output_file_close(struct output_file *file, struct error *error);
