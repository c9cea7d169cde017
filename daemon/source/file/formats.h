// The capture formats that have a header. Each has a function that reads the header into a blank
// description, and a row in the table in signature.c. Free the description even if that fails.
#pragma once

#include "daemon/source/file/byte_reader.h"
#include "daemon/source/file/description.h"
#include "daemon/source/pmt.h"

#define FILE_META_DETACHED ".hdr" // follows the whole name of the samples' file

// These also work on a stream, which they read up to its first sample at most.
bool wav_describe(struct byte_reader *reader, struct capture_description *description,
                  struct error *error);
bool ziq_describe(struct byte_reader *reader, struct capture_description *description,
                  struct error *error);
bool sdriq_describe(struct byte_reader *reader, struct capture_description *description,
                    struct error *error);
bool blue_describe(struct byte_reader *reader, struct capture_description *description,
                   struct error *error);

// These refuse a stream. The last reads a file that holds only the headers.
bool sigmf_archive_describe(struct byte_reader *reader, struct capture_description *description,
                            struct error *error);
bool file_meta_describe(struct byte_reader *reader, struct capture_description *description,
                        struct error *error);
bool file_meta_describe_detached(struct byte_reader *reader,
                                 struct capture_description *description, struct error *error);

// Two formats have no fixed signature, and are recognised by these tests of a file's first bytes.
bool sdriq_has_header(struct bytes head);
bool file_meta_has_header(struct bytes head);
