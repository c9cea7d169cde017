// What a WAV file's fmt chunk says of its samples, as libsndfile reads it.
#pragma once

#include "daemon/source/file/description.h"

enum {
    WAV_FORMAT_BYTES = 40 // of the longest body that describes plain samples
};

// A shorter body is filled up with zeros. The error is to follow the file's name.
bool wav_format_read(const uint8_t body[WAV_FORMAT_BYTES], bool is_big_endian,
                     struct description *description, struct error *error);
