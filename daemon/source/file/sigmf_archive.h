// A SigMF archive: a tar file, whose samples are read where they lie.
#pragma once

#include "daemon/source/file/byte_reader.h"
#include "daemon/source/file/description.h"

// Fills in a blank description, from a file with one recording. Free it even if this fails.
bool sigmf_archive_describe(const struct source *source, struct description *description,
                            struct error *error);
