// A file or standard output, with every write checked. A reader that has stalled cannot keep the
// program from ending on a signal.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/base/field.h"
#include "daemon/base/stop_signal.h"
#include "dsp/base/error.h"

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
    bool is_named;   // and not standard output
    bool is_new;     // it was made by opening it
    bool has_begun;  // and has lost what it held
    unsigned number; // in the name of the latest file
    uint64_t bytes;  // given to it so far
    int failure;     // the errno of the first write that failed; later ones are not tried
};

// Whether two paths for output, either of which may be "-" or NULL, would write to one file.
bool output_paths_clash(const char *first, const char *second);

// Fails if writing to one of the paths would destroy one of the inputs; or, unless it is forced, a
// capture or a Chapter 10 recording. Any of them may be NULL.
bool output_paths_check(const char *const *paths, size_t count, const char *const *input_paths,
                        size_t input_count, bool is_forced, struct error *error);

// "-" is standard output, and NULL opens nothing. Until they begin, the files keep what they hold,
// and closing removes those that were not there.
bool output_files_open(struct output_file *files, const char *const *paths, size_t count,
                       struct stop_signal stop, struct error *error);
bool output_files_begin(struct output_file *files, size_t count, struct error *error);

void output_file_write(struct output_file *file, const void *bytes, size_t count);

// Closes the file, and makes another under the wanted name; or if that is taken, as NAME-001.bits
// and so on. It borrows `path` for that name. A failure counts as a write's.
void output_file_go_on_in_new(struct output_file *file, const char *wanted, char path[PATH_MAX]);

// False, with the cause, if anything that was written did not reach the file.
bool output_file_close(struct output_file *file, struct error *error);
