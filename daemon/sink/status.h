// What a sink, or the recording of the input, reports about itself.
#pragma once

#include "daemon/base/field.h"

enum {
    MAX_FILE_NAME_BYTES = 2 * sizeof(struct path) // room for a pattern with its marks filled in
};

struct output_status {
    const char *destination;
    const char *format;
    char file[MAX_FILE_NAME_BYTES]; // the latest of a recording; empty if there is none
    uint64_t bytes, dropped_bytes;
    uint64_t faults; // losses that come close together count as one
    bool is_failing;
    const char *last_error; // NULL if there has been none
};
