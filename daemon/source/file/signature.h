// Tells what a file is from its first bytes.
#pragma once

#include "daemon/source/file/formats.h"

enum {
    SIGNATURE_BYTES = 262 // up to the end of tar's signature, which lies furthest in
};

// It is zeroed for a file without a known signature, which is taken for raw samples.
struct file_kind {
    const char *name;   // in words that follow "is"
    const char *remedy; // what the user can do about a file that cannot be read; else NULL
    bool is_recording;  // or may hold one, so that it is not overwritten without --force
    // Reads the header of a file that can be read.
    bool (*describe)(struct byte_reader *reader, struct capture_description *description,
                     struct error *error);
};

// `head` is the file's first SIGNATURE_BYTES, or all of a shorter one.
struct file_kind file_kind_of(struct bytes head);
