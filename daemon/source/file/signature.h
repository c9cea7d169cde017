// What a file is, by its first bytes.
#pragma once

#include "daemon/source/pmt.h"

enum {
    SIGNATURE_BYTES = 262 // tar's comes last
};

enum container {
    CONTAINER_NONE, // raw samples, for all that shows
    CONTAINER_WAV,
    CONTAINER_TAR,
    CONTAINER_ZIQ,
    CONTAINER_SDRIQ,
    CONTAINER_BLUE,
    CONTAINER_FILE_META,
    CONTAINER_UNREADABLE,
};

struct file_kind {
    enum container container;
    const char *name;   // to follow "is"; NULL for raw samples
    const char *remedy; // for one that cannot be read
    bool is_recording;  // or may hold one
};

// `head` is the file's first SIGNATURE_BYTES, or all of a shorter one.
struct file_kind file_kind_of(struct bytes head);
