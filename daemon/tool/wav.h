// IQ in a WAV or RF64 file, read through libsndfile: I on the left channel and Q on the right.
#pragma once

#include <sndfile.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/error.h"
#include "dsp/iq_format.h"

enum {
    WAV_SIGNATURE_BYTES = 12
};

struct wav {
    SNDFILE *file;
    enum iq_format format; // of what wav_read gives: ci16 for 16-bit files, cf32 for all others
    double sample_rate_hz;
    uint64_t samples;
    uint64_t data_offset;   // in bytes
    bool is_stored_as_read; // so that the file itself can be read in place of wav_read
    bool length_was_wrong;  // in the header, so the samples were taken to last as long as the file
};

bool wav_has_signature(const uint8_t head[WAV_SIGNATURE_BYTES]);

// The descriptor must be a regular file's, and stays the caller's. Close even if opening fails.
bool wav_open(struct wav *wav, int fd, uint64_t file_bytes, struct error *error);
void wav_close(struct wav *wav);

// Lowers `count` to the number of samples read.
bool wav_read(struct wav *wav, void *samples, size_t *count, struct error *error);
bool wav_seek(struct wav *wav, uint64_t sample);
