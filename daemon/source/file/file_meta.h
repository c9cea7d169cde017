// What GNU Radio's File Meta Sink writes: a header before each segment of samples, or else all the
// headers in a file of their own.
#pragma once

#include "daemon/source/file/byte_reader.h"
#include "daemon/source/file/description.h"
#include "daemon/source/pmt.h"

#define FILE_META_DETACHED ".hdr" // after the whole name of the samples' file

bool file_meta_has_header(struct bytes head);

// Fills in a blank description, from a file. Free it even if this fails.
bool file_meta_describe(struct source *headers, bool is_detached, struct description *description,
                        struct error *error);
