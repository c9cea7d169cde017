// Parses the metadata of SigMF, the Signal Metadata Format, which is JSON.
#pragma once

#include "daemon/source/file/description.h"

#define SIGMF_ARCHIVE ".sigmf"
#define SIGMF_META    ".sigmf-meta"
#define SIGMF_DATA    ".sigmf-data"

enum {
    // Room for 50,000 captures with every field. As a tree in memory, JSON takes many times its
    // size.
    SIGMF_MAX_META_BYTES = 16 << 20
};

// Fills in a blank description, but for the data's offset and length. Free it even if this fails.
// `name` is for messages. The dataset is read first, and so is there even if the rest is refused.
bool sigmf_meta_parse(const char *name, const char *text, size_t bytes,
                      struct capture_description *description, struct error *error);

// Says where the data lies within the file that is read, which may be an archive.
void sigmf_place_data(struct capture_layout *layout, uint64_t offset, uint64_t bytes);

// The path of the data file that belongs to that metadata, but for its letter case.
bool sigmf_data_path(const char *meta_path, const char *dataset, char path[PATH_MAX],
                     struct error *error);
