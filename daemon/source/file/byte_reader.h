// The bytes of a file or a stream, read by their offset.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/base/stop_signal.h"

enum {
    SOURCE_MEMORY_BYTES = 512 // how far a stream can step back: over a signature, or a split sample
};

struct source {
    const char *name;
    int fd;
    struct stop_signal stop;
    uint64_t first_byte; // of the file, at offset 0: standard input may have been read in part
    uint64_t file_bytes; // from there on; 0 for a stream
    uint64_t taken_bytes;
    uint8_t latest[SOURCE_MEMORY_BYTES]; // of those taken from a stream
};

// "-" is standard input. Close the source even if this fails.
bool source_open(struct source *source, const char *path, struct stop_signal stop,
                 struct error *error);
void source_close(struct source *source);

// Lowers `count` at the end, or if a signal ends the wait. Many threads may read a file at once.
bool source_read(struct source *source, uint64_t offset, void *bytes, size_t *count,
                 struct error *error);

// The first `count` bytes, all of them. `kind` names the header in an error.
bool source_read_header(struct source *source, const char *kind, void *bytes, size_t count,
                        struct error *error);

// As source_read, but a stream is waited for only until it has given `least_bytes`.
bool source_read_some(struct source *source, uint64_t offset, void *bytes, size_t least_bytes,
                      size_t *count, struct error *error);
