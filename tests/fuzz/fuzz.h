// What the libFuzzer targets share.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "untrue: %s\n", #condition), abort()))

// With a NUL after the bytes. The caller frees it.
static inline char *text_of(const uint8_t *bytes, size_t count)
{
    char *text = calloc(count + 1, 1);
    REQUIRE(text);
    return memcpy(text, bytes, count);
}

// A file that is only in memory, until its descriptor is closed.
struct memory_file {
    int fd;
    struct phrase path;
};

static inline struct memory_file memory_file_of(const void *bytes, size_t count)
{
    struct memory_file file = {memfd_create("input", 0), {""}};
    REQUIRE(pwrite(file.fd, bytes, count, 0) == (ssize_t)count);
    phrase_append(&file.path, "/proc/self/fd/%d", file.fd);
    return file;
}
