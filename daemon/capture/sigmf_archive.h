// A SigMF archive: a tar file, whose samples are read where they lie.
#pragma once

#include "daemon/capture/description.h"
#include "daemon/capture/source.h"

enum {
    TAR_SIGNATURE_BYTES = 262
};

bool tar_has_signature(const uint8_t head[TAR_SIGNATURE_BYTES]);

// Fills in a blank description, from a file with one recording. Free it even if this fails.
bool sigmf_archive_describe(const struct source *source, struct description *description,
                            struct error *error);
